#include "protocol/dns.h"

#include "base/bytes.h"
#include "protocol/host_name.h"

namespace corral::protocol {
namespace {

constexpr std::uint16_t kIsResponse = 0x8000;
constexpr std::uint16_t kOpcode = 0x7800;
constexpr std::uint16_t kRecursionDesired = 0x0100;
constexpr std::uint16_t kAnswerFlags = 0x8480;  // a response, authoritative, recursion available
constexpr unsigned kNoSuchName = 3;
constexpr std::uint16_t kAddressType = 1;
constexpr std::uint16_t kInternetClass = 1;
constexpr std::uint16_t kAnyTypeOrClass = 255;
constexpr std::uint16_t kEdnsType = 41;
constexpr std::uint16_t kDnssecOk = 0x8000;
constexpr std::uint16_t kLargestDatagram = 512;
constexpr std::uint16_t kPointerToQuestion = 0xc00c;
constexpr std::uint32_t kTimeToLive = 30;
constexpr std::size_t kMaxWireLabel = 63;  // more would be a compression pointer
constexpr std::size_t kMaxWireName = 255;

void read_question(ByteReader& reader, DnsQuery& query) {
  const std::string_view start = reader.rest();
  std::string name;
  bool dot_in_label = false;
  for (std::string_view label = reader.sized(1); !label.empty(); label = reader.sized(1)) {
    dot_in_label = dot_in_label || label.find('.') != std::string_view::npos;
    name.append(label) += '.';
    if (label.size() > kMaxWireLabel || name.size() >= kMaxWireName) reader.fail();
  }
  const auto type = reader.number<std::uint16_t>();
  const auto record_class = reader.number<std::uint16_t>();
  if (!reader.ok()) return;
  query.wants_ipv4 = (type == kAddressType || type == kAnyTypeOrClass) &&
                     (record_class == kInternetClass || record_class == kAnyTypeOrClass);
  query.question = start.substr(0, start.size() - reader.rest().size());
  if (!dot_in_label) query.name = canonical_host(name).value_or("");
}

// True if it is the root's.
bool skip_record_name(ByteReader& reader) {
  auto size = reader.number<std::uint8_t>();
  const bool is_root = size == 0;
  for (; size != 0 && size <= kMaxWireLabel; size = reader.number<std::uint8_t>()) {
    reader.take(size);
  }
  if (size != 0) reader.take(1);  // the rest of a compression pointer
  return is_root;
}

// It may be any one of the records. Its options are passed over, as unknown ones are.
void read_edns(ByteReader reader, unsigned records, DnsQuery& query) {
  for (; records > 0 && reader.ok(); --records) {
    const bool is_root = skip_record_name(reader);
    const bool is_edns = reader.number<std::uint16_t>() == kEdnsType;
    reader.take(3);  // a datagram size, and a code
    const auto version = reader.number<std::uint8_t>();
    const auto flags = reader.number<std::uint16_t>();
    reader.sized(2);
    if (!is_edns) continue;
    if (version != 0) query.fault = DnsQuery::Fault::BadVersion;
    if (!is_root || query.echoed_edns_flags) query.fault = DnsQuery::Fault::Malformed;
    query.echoed_edns_flags = flags & kDnssecOk;
  }
}

}  // namespace

std::optional<DnsQuery> DnsQuery::parse(std::string_view datagram) {
  ByteReader reader(datagram);
  DnsQuery query;
  query.id = reader.number<std::uint16_t>();
  const auto flags = reader.number<std::uint16_t>();
  const auto questions = reader.number<std::uint16_t>();
  unsigned records = 0;
  for (int section = 0; section < 3; ++section) records += reader.number<std::uint16_t>();
  if (!reader.ok() || (flags & kIsResponse) != 0) return std::nullopt;
  query.echoed_flags = flags & (kOpcode | kRecursionDesired);

  if (questions == 1) read_question(reader, query);
  if (query.question.empty()) {
    query.fault = Fault::Malformed;
  } else {
    read_edns(reader, records, query);
  }
  if ((flags & kOpcode) != 0) query.fault = Fault::NotImplemented;
  if (query.fault != Fault::None) query.name.clear();
  return query;
}

std::string DnsQuery::answer(std::uint32_t address) const {
  auto code = static_cast<unsigned>(fault);
  if (code == 0 && address == 0) code = kNoSuchName;
  const bool has_record = code == 0 && wants_ipv4;
  ByteWriter writer;
  writer.number(id).number(kAnswerFlags | echoed_flags | code % 16, 2);
  for (const bool has_entry : {!question.empty(), has_record, false, !!echoed_edns_flags}) {
    writer.number(has_entry ? 1U : 0U, 2);
  }
  writer.raw(question);
  if (has_record) {
    writer.number(kPointerToQuestion).number(kAddressType).number(kInternetClass);
    writer.number(kTimeToLive).number(sizeof address, 2).number(address);
  }
  if (echoed_edns_flags) {
    writer.number(kEdnsType, 3).number(kLargestDatagram).number(code / 16, 1).number(0U, 1);
    writer.number(*echoed_edns_flags).sized("", 2);
  }
  return writer.bytes();
}

}  // namespace corral::protocol
