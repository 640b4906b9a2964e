#include "protocol/git_wire.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/bytes.h"
#include "base/git_names.h"
#include "protocol/encoding.h"
#include "protocol/gzip.h"
#include "protocol/http.h"

namespace corral::protocol {
namespace {

std::string push_command(const RefUpdate& update, std::string_view after = "") {
  return pkt_line(fmt::format("{} {} {}{}", std::string(40, 'a'),
                              std::string(40, update.deletes ? '0' : 'b'), update.ref, after));
}

RC_GTEST_PROP(PushReader, ReadsTheSameHoweverThePushIsCut, (const std::string& pack)) {
  const auto name =
      rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab0-"))));
  std::vector<RefUpdate> updates(*rc::gen::inRange(1, 6));
  std::string push = pkt_line("shallow " + std::string(40, 'c'));
  for (RefUpdate& update : updates) {
    update = {"refs/heads/" + *name, *rc::gen::arbitrary<bool>()};
    push += push_command(update,
                         &update == updates.data() ? std::string_view("\0 atomic a=b", 12) : "\n");
  }
  const std::size_t commands = (push += "0000").size();
  push += pack;
  PushReader reader;
  std::size_t size = 0;
  while (!reader.read(std::string_view(push).substr(0, size))) {
    RC_ASSERT(size < commands);
    size += *rc::gen::inRange<std::size_t>(1, 70);
  }
  RC_ASSERT(reader.commands().updates == updates);
  RC_ASSERT(reader.commands().asks_for("a") && !reader.commands().asks_for("atom"));
}

RC_GTEST_PROP(PushReader, ADamagedPushIsRefusedOrHasOnlyWellFormedRefs, (char byte)) {
  std::string push = push_command({"refs/heads/a"}) + push_command({"refs/heads/b"}) + "0000";
  push[*rc::gen::inRange<std::size_t>(0, push.size())] = byte;
  PushReader reader;
  try {
    if (!reader.read(push)) return;
  } catch (const GitWireError&) {
    return;
  }
  for (const RefUpdate& update : reader.commands().updates) RC_ASSERT(is_ref_name(update.ref));
}

TEST(PushReader, RefusesWhatGitCouldReadOtherwise) {
  const std::string first = push_command({"refs/heads/a"});
  for (const std::string& push :
       {std::string("0001"), std::string("0004"), std::string("+010"), std::string("0x10"),
        pkt_line("push-cert\n"), push_command({"refs/heads/a b"}),
        push_command({"refs/heads/a\n\n"}), push_command({" refs/heads/a"}),
        first + push_command({"refs/heads/b"}, {"\0x", 2})}) {
    EXPECT_THROW(PushReader().read(push), GitWireError) << push;
  }
}

TEST(PushReader, StopsAtItsLimit) {
  std::string push;
  while (push.size() <= kMaxPushCommandBytes)
    push += push_command({"refs/heads/" + std::string(900, 'a')});
  EXPECT_THROW(PushReader().read(push), GitWireError);
}

TEST(GitWire, FindsTheBranchThatHeadNames) {
  const std::string head = std::string(40, 'a') + " HEAD";
  EXPECT_EQ(branch_in_head_response(pkt_line(head + " symref-target:refs/heads/a/b\n") + "0000"),
            "a/b");
  EXPECT_EQ(branch_in_head_response("0000"), "");
  EXPECT_EQ(branch_in_head_response(pkt_line("1 refs/heads/b symref-target:refs/heads/b\n") +
                                    pkt_line(head + " peeled:1 symref-target:refs/heads/c\n")),
            "c");
  for (const std::string& other :
       {pkt_line(head), pkt_line("\n"), std::string("<html>"), std::string()}) {
    EXPECT_EQ(branch_in_head_response(other), std::nullopt) << other;
  }
}

RC_GTEST_PROP(GzipReader, InflatesTheSameHoweverTheStreamIsCut, (const std::string& content)) {
  const auto size = static_cast<std::uint16_t>(content.size());
  ByteWriter stored;
  stored.raw({"\x1f\x8b\x08\x08\0\0\0\0\0\3name\0\1", 16});
  for (const unsigned half : {unsigned{size}, ~unsigned{size}})
    stored.number(half, 1).number(half >> 8U, 1);
  const std::string stream = stored.raw(content).raw("checksum").bytes();
  GzipReader reader(4096);
  for (std::size_t end = 0; end < stream.size(); end += *rc::gen::inRange<std::size_t>(1, 9)) {
    RC_ASSERT(content.starts_with(reader.read(std::string_view(stream).substr(0, end))));
  }
  RC_ASSERT(reader.read(stream) == content);
}

TEST(GzipReader, StopsAtItsLimitAndRefusesDamage) {
  // 10,000 times "a".
  std::string stream =
      from_base64("H4sIAAAAAAACA+3BAQ0AAADCoKzvX8IcbkABAAAAAAAAAADAvwGX1H5GECcAAA==").value();
  EXPECT_EQ(GzipReader(20'000).read(stream), std::string(10'000, 'a'));
  EXPECT_EQ(GzipReader(100).read(stream), std::string(100, 'a'));
  stream[10] = '\x07';
  EXPECT_THROW(GzipReader(100).read(stream), HttpError);
}

}  // namespace
}  // namespace corral::protocol
