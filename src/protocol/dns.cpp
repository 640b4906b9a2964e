#include "protocol/dns.h"

#include "base/bytes.h"
#include "protocol/host_name.h"

namespace corral {
namespace {

constexpr std::uint16_t kResponseAndOpcode = 0xf800;
constexpr std::uint16_t kRecursionDesired = 0x0100;
constexpr std::uint16_t kAnswerFlags = 0x8480;  // a response, authoritative, recursion available
constexpr std::uint16_t kNoSuchName = 3;
constexpr std::uint32_t kInternetAddressRecord = 0x00010001;  // type A, class IN
constexpr std::uint16_t kPointerToQuestion = 0xc00c;
constexpr std::uint32_t kTimeToLive = 30;
constexpr std::size_t kMaxWireLabel = 63;  // more would be a compression pointer
constexpr std::size_t kMaxWireName = 255;

}  // namespace

std::optional<DnsQuery> DnsQuery::parse(std::string_view datagram) {
  ByteReader reader(datagram);
  DnsQuery query;
  query.id = reader.number<std::uint16_t>();
  const auto flags = reader.number<std::uint16_t>();
  if ((flags & kResponseAndOpcode) != 0 || reader.number<std::uint16_t>() != 1) return std::nullopt;
  query.wants_recursion = (flags & kRecursionDesired) != 0;
  reader.take(6);  // the counts of the other sections

  const std::string_view question = reader.rest();
  std::string name;
  bool dot_in_label = false;
  for (std::string_view label = reader.sized(1); !label.empty(); label = reader.sized(1)) {
    dot_in_label = dot_in_label || label.find('.') != std::string_view::npos;
    name.append(label) += '.';
    if (label.size() > kMaxWireLabel || name.size() >= kMaxWireName) return std::nullopt;
  }
  query.wants_ipv4 = reader.number<std::uint32_t>() == kInternetAddressRecord;
  if (!reader.ok()) return std::nullopt;
  query.question = question.substr(0, question.size() - reader.rest().size());
  if (!dot_in_label) query.name = canonical_host(name).value_or("");
  return query;
}

std::string DnsQuery::answer(std::uint32_t address) const {
  const bool has_record = address != 0 && wants_ipv4;
  const unsigned flags =
      kAnswerFlags | (wants_recursion ? kRecursionDesired : 0) | (address == 0 ? kNoSuchName : 0);
  ByteWriter writer;
  writer.number(id).number(flags, 2).number(1U, 2).number(has_record ? 1U : 0U, 2).number(0U, 4);
  writer.raw(question);
  if (has_record) {
    writer.number(kPointerToQuestion).number(kInternetAddressRecord).number(kTimeToLive);
    writer.number(sizeof address, 2).number(address);
  }
  return writer.bytes();
}

}  // namespace corral
