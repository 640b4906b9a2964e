#include "protocol/certificate_files.h"

#include "base/bytes.h"
#include "protocol/encoding.h"

namespace corral::protocol {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPemBegin = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view kPemEnd = "-----END CERTIFICATE-----";
constexpr std::size_t kPemLineLength = 64;

enum class DerTag : std::uint8_t {
  Integer = 0x02,
  Octets = 0x04,
  Identifier = 0x06,
  WideText = 0x1e,
  Sequence = 0x30,
  Set = 0x31,
  Explicit = 0xa0,
};

// Object identifiers from RFC 7292, and the attribute by which Java marks a trusted entry.
constexpr auto kData = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"sv;
constexpr auto kCertificateBag = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"sv;
constexpr auto kX509Certificate = "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"sv;
constexpr auto kFriendlyName = "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x14"sv;
constexpr auto kJavaTrustedUsage = "\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"sv;
constexpr auto kAnyUsage = "\x55\x1d\x25\x00"sv;

std::string der_header(DerTag tag, std::size_t size) {
  ByteWriter writer;
  writer.number(static_cast<std::uint8_t>(tag));
  std::size_t width = 1;
  while (size >> (8 * width) != 0) ++width;
  if (size >= 0x80) writer.number(0x80 | width, 1);
  return writer.number(size, width).bytes();
}

std::string der(DerTag tag, std::string_view content) {
  return der_header(tag, content.size()).append(content);
}

// With room to spare for either format.
std::string room_for(const std::vector<std::string>& certificates) {
  std::size_t size = 0;
  for (const std::string& certificate : certificates) size += certificate.size();
  std::string text;
  text.reserve(size * 3 / 2);
  return text;
}

std::string typed(std::string_view type, DerTag wrapper, std::string_view value,
                  std::string_view rest = {}) {
  return der(DerTag::Sequence,
             der(DerTag::Identifier, type).append(der(wrapper, value)).append(rest));
}

std::string trusted_bag(std::string_view certificate, const std::string& alias) {
  std::string wide_alias;
  for (const char letter : alias) wide_alias += {'\0', letter};
  const std::string attributes =
      typed(kFriendlyName, DerTag::Set, der(DerTag::WideText, wide_alias)) +
      typed(kJavaTrustedUsage, DerTag::Set, der(DerTag::Identifier, kAnyUsage));
  return typed(kCertificateBag, DerTag::Explicit,
               typed(kX509Certificate, DerTag::Explicit, der(DerTag::Octets, certificate)),
               der(DerTag::Set, attributes));
}

}  // namespace

std::vector<std::string> read_pem_certificates(std::string_view text) {
  std::vector<std::string> certificates;
  for (std::size_t begin = 0; (begin = text.find(kPemBegin)) != std::string_view::npos;) {
    text.remove_prefix(begin + kPemBegin.size());
    const std::size_t end = text.find('-');
    if (end == std::string_view::npos || !text.substr(end).starts_with(kPemEnd)) continue;
    std::optional<std::string> bytes = from_base64(text.substr(0, end));
    if (bytes && !bytes->empty()) certificates.push_back(std::move(*bytes));
  }
  return certificates;
}

std::string write_pem_certificates(const std::vector<std::string>& certificates) {
  std::string text = room_for(certificates);
  for (const std::string& certificate : certificates) {
    const std::string digits = to_base64(certificate);
    text.append(kPemBegin) += '\n';
    for (std::size_t at = 0; at < digits.size(); at += kPemLineLength) {
      text.append(digits, at, kPemLineLength) += '\n';
    }
    text.append(kPemEnd) += '\n';
  }
  return text;
}

std::string write_java_trust_store(const std::vector<std::string>& certificates) {
  std::string bags = room_for(certificates);
  for (std::size_t index = 0; index < certificates.size(); ++index) {
    bags += trusted_bag(certificates[index], std::to_string(index));
  }
  // The bags come last in all that holds them, so only the front grows.
  std::string front;
  const auto wrap = [&](DerTag tag, const std::string& first = "") {
    front = der_header(tag, first.size() + front.size() + bags.size()) + first + front;
  };
  for (int level = 0; level < 2; ++level) {
    for (const DerTag tag : {DerTag::Sequence, DerTag::Octets, DerTag::Explicit}) wrap(tag);
    wrap(DerTag::Sequence, der(DerTag::Identifier, kData));
  }
  wrap(DerTag::Sequence, der(DerTag::Integer, "\3"));
  bags.insert(0, front);
  return bags;
}

}  // namespace corral::protocol
