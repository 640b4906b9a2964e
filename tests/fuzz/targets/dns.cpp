#include "protocol/dns.h"

#include "base/bytes.h"
#include "base/text.h"
#include "protocol/host_name.h"
#include "target.h"

namespace corral::fuzz {
namespace {

constexpr std::size_t kDnsHeaderBytes = 12;
constexpr std::size_t kLargestPlainDatagram = 512;

std::string labels_of(std::string_view name) {
  ByteWriter writer;
  for (const std::string_view label : split(name, '.')) writer.sized(label, 1);
  return writer.sized("", 1).bytes();
}

bool check_dns_query(std::string_view datagram) {
  const std::optional<protocol::DnsQuery> query = protocol::DnsQuery::parse(datagram);
  if (!query) return false;
  expect(datagram.substr(kDnsHeaderBytes).starts_with(query->question), "the question is as sent");
  if (!query->name.empty()) {
    expect(protocol::canonical_host(query->name) == query->name, "the name is canonical");
    expect(lowercase(query->question).starts_with(labels_of(query->name)),
           "the name that is judged is the one that was asked for");
  }
  for (const std::uint32_t address : {0U, 0xc6120001U}) {
    const std::string answer = query->answer(address);
    expect(answer.starts_with(datagram.substr(0, 2)), "the answer has the query's id");
    expect(answer.substr(kDnsHeaderBytes).starts_with(query->question), "it repeats the question");
    expect(answer.size() <= kLargestPlainDatagram, "it fits any client's buffer");
    expect(!protocol::DnsQuery::parse(answer), "an answer is never answered");
  }
  return query->fault == protocol::DnsQuery::Fault::None;
}

Target dns_target() {
  const std::string header = "\x12\x34\1\0\0\1\0\0\0\0\0\0"s;
  const std::string longest = std::string(63, 'a') + ".";
  return {{{'q',
            check_dns_query,
            {header + labels_of("Example.com") + "\0\1\0\1"s,
             "\0\1\0\0\0\1\0\0\0\0\0\1"s + labels_of("_srv.a-b.test") +
                 "\0\x1c\0\1\0\0\x29\x10\0\0\0\0\0\0\0"s,
             header + labels_of(longest + longest + longest + "test") + "\0\1\0\1"s}}},
          {"\xc0\x0c", "\0\1\0\1"s, "\3com", "\0030x7", "\003127\0010\0010\0011", "\3::1", "xn--"}};
}

const bool kHasDns = add_target("dns", dns_target);

}  // namespace
}  // namespace corral::fuzz
