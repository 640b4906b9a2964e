#include "record/describe.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/text.h"
#include "record/ledger.h"
#include "record/scrub.h"

namespace corral::record {
namespace {

Event denied_lookup(const std::string& host) {
  return {.kind = Event::Kind::Lookup,
          .allowed = false,
          .host = host,
          .reason = "no rule allows " + host,
          .fix = "--allow " + host};
}

std::string summary_of(const std::vector<Event>& events) {
  Ledger ledger;
  for (const Event& event : events) ledger.add(event, "");
  return describe_blocked(ledger.tallies(), "0123abcd");
}

TEST(BlockedSummary, IsEmptyIfTheNetworkDeniedNothing) {
  EXPECT_EQ(summary_of({{.host = "example.com"}, {Event::Kind::Limit, false}}), "");
}

TEST(BlockedSummary, HasARowForEachFlag) {
  Event connection = denied_lookup("example.com");
  connection.kind = Event::Kind::Connection;
  const Event forbidden{.allowed = false, .host = "::1", .port = 22, .reason = "in network_deny"};
  EXPECT_EQ(summary_of({denied_lookup("example.com"), connection, forbidden}),
            "corral: blocked in this run (corral log 0123abcd --denied):\n"
            "  example.com  to allow: --allow example.com\n"
            "  [::1]:22     in network_deny\n");
}

TEST(BlockedSummary, StaysShort) {
  std::vector<Event> events(50);
  for (std::size_t index = 0; index < 50; ++index) {
    events[index] = denied_lookup("h" + std::to_string(index));
  }
  const std::string summary = summary_of(events);
  EXPECT_EQ(split(summary, '\n').size(), 7U);
  EXPECT_TRUE(summary.ends_with("  and 45 more\n"));
}

TEST(BlockedSummary, OffersNoFlagThatANameHasShaped) {
  for (const char* host : {"a --rw /", "a;id", "$(id)", "`id`", "*", "*.com", "0.0.0.0/0", "a,b",
                           "preset:npm", "localhost:22", "--rw", "a\nb", "a\x1b[2J", "'"}) {
    const std::string row = summary_of({denied_lookup(host)}).substr(60);
    EXPECT_EQ(row.find(" --"), std::string::npos) << row;
    EXPECT_EQ(row.find_first_of(";$`*'\x1b\n"), row.size() - 1) << row;
  }
}

TEST(Scrub, KeepsOnlyAFlagWithOnePlainValue) {
  for (const char* fix : {"--allow a.b", "--allow-private a:8080", "--allow '[::1]:22'"}) {
    EXPECT_TRUE(is_safe_to_paste(fix)) << fix;
  }
  for (const char* fix : {"", "--allow", "--allow ", "allow a", "--allow a b", "--allow '*'",
                          "--allow '['", "--allow '[a]:1'x'", "--allow a:", "--allow a:1:2"}) {
    EXPECT_FALSE(is_safe_to_paste(fix)) << fix;
  }
}

TEST(Describe, AnyTallyIsOnePrintableLine) {
  EXPECT_TRUE(rc::check([](const std::string& text, bool plain_host) {
    const Event event{
        Event::Kind::Request, false, plain_host ? "a" : text, 1, text, text, text, text, text};
    const std::string line = describe_tally({1, text, event});
    RC_ASSERT(printable(line) == line.substr(0, line.size() - 1) + "\\x0a");
  }));
}

TEST(Describe, AnEndShowsOutcomeAndUsage) {
  using std::chrono::milliseconds;
  RunLog log;
  log.ending = {
      {137, "over-limit", "memory", milliseconds(1250), 3 << 29, 4}, "", milliseconds(61000)};
  EXPECT_EQ(describe_end(log),
            "over-limit (137) after 1 min 1 s, at its memory limit; CPU 1.2 s, peak memory 1.5 GB, "
            "peak processes 4\n");
}

}  // namespace
}  // namespace corral::record
