#include "protocol/opening.h"

#include <algorithm>

#include "base/address.h"
#include "base/bytes.h"
#include "base/text.h"

namespace corral::protocol {
namespace {

constexpr std::uint8_t kHandshakeRecord = 22;
constexpr std::uint8_t kTlsMajorVersion = 3;
constexpr std::uint8_t kClientHelloType = 1;
constexpr std::uint16_t kServerNameExtension = 0;
constexpr std::uint16_t kProtocolsExtension = 16;
constexpr std::size_t kMaxRecordBytes = 16384;
constexpr std::size_t kMaxHelloBytes = 32768;
constexpr std::size_t kVersionAndRandomBytes = 34;
constexpr std::size_t kMaxMethodLength = 32;
// RFC 9112 lets a server take any of these for the space in a request line.
constexpr std::string_view kRequestLineSpaces = " \t\v\f\r\n";

enum class SocksAddress : std::uint8_t { V4 = 1, Name = 3, V6 = 4 };
constexpr std::uint8_t kSocksConnect = 1;

bool is_method_letter(unsigned char byte) {
  return byte > ' ' && byte < 127;
}

bool lists_http2(std::string_view extension) {
  ByteReader names(ByteReader(extension).sized(2));
  while (names.ok() && names.sized(1) != "h2") continue;
  return names.ok();
}

// Two names could be read in two ways, so they are malformed.
ClientHello read_hello_body(std::string_view body) {
  ByteReader reader(body);
  reader.take(kVersionAndRandomBytes);
  reader.sized(1);  // session
  reader.sized(2);  // cipher suites
  reader.sized(1);  // compression
  ByteReader extensions(reader.rest().empty() ? std::string_view() : reader.sized(2));
  ClientHello hello{Parsed::Whole};
  while (!extensions.rest().empty()) {
    const auto type = extensions.number<std::uint16_t>();
    ByteReader content(extensions.sized(2));
    if (type == kProtocolsExtension) hello.offers_http2 = lists_http2(content.rest());
    if (type != kServerNameExtension) continue;
    ByteReader names(content.sized(2));
    const bool is_first_host = names.number<std::uint8_t>() == 0 && hello.server_name.empty();
    hello.server_name = names.sized(2);
    if (!is_first_host || hello.server_name.empty() || !names.rest().empty() ||
        !content.rest().empty()) {
      extensions.fail();
    }
  }
  if (!reader.ok() || !reader.rest().empty() || !extensions.ok()) return {Parsed::Malformed};
  return hello;
}

// Nothing for an unknown kind of address, and empty for a bad name.
std::optional<std::string> read_socks_host(ByteReader& reader) {
  switch (static_cast<SocksAddress>(reader.number<std::uint8_t>())) {
    case SocksAddress::V4:
      return IpAddress::v4(reader.number<std::uint32_t>()).text();
    case SocksAddress::Name:
      return canonical_host(reader.sized(1)).value_or("");
    case SocksAddress::V6: {
      IpAddress address;
      std::ranges::copy(reader.take(address.bytes.size()), address.bytes.begin());
      return address.text();
    }
  }
  return std::nullopt;
}

}  // namespace

Protocol recognise(std::string_view bytes) {
  if (bytes.starts_with(kHandshakeRecord)) {
    if (bytes.size() == 1) return Protocol::Undecided;
    return bytes[1] == kTlsMajorVersion ? Protocol::Tls : Protocol::Other;
  }
  bytes.remove_prefix(std::min(bytes.find_first_not_of(kRequestLineSpaces), bytes.size()));
  const std::size_t line_end = bytes.find('\n');
  const std::string_view method = bytes.substr(0, bytes.find_first_of(kRequestLineSpaces));
  if (method.size() > kMaxMethodLength || !std::ranges::all_of(method, is_method_letter)) {
    return Protocol::Other;
  }
  if (line_end == std::string_view::npos) return Protocol::Undecided;
  const std::string_view line =
      bytes.substr(0, bytes.find_last_not_of(kRequestLineSpaces, line_end) + 1);
  if (line == "PRI * HTTP/2.0") return Protocol::Other;
  const std::size_t space = line.find_last_of(kRequestLineSpaces);
  const bool has_version =
      space != std::string_view::npos && lowercase(line.substr(space + 1)).starts_with("http/");
  return has_version ? Protocol::Http : Protocol::Other;
}

ClientHello read_client_hello(std::string_view bytes) {
  ByteReader records(bytes);
  std::string handshake;
  while (true) {
    const auto type = records.number<std::uint8_t>();
    records.take(2);  // version
    const auto length = records.number<std::uint16_t>();
    if (!records.ok()) return {};
    if (type != kHandshakeRecord || length == 0 || length > kMaxRecordBytes) break;
    handshake += records.take(length);
    if (!records.ok()) return {};

    ByteReader message(handshake);
    if (message.number<std::uint8_t>() != kClientHelloType) break;
    const auto size = message.number<std::uint32_t>(3);
    if (!message.ok()) continue;
    if (size > kMaxHelloBytes || message.rest().size() > size) break;
    if (message.rest().size() == size) return read_hello_body(message.rest());
  }
  return {Parsed::Malformed};
}

bool offers_x25519(std::string_view extension) {
  constexpr std::uint16_t kX25519 = 29;
  ByteReader groups(ByteReader(extension).sized(2));
  while (groups.ok() && groups.number<std::uint16_t>() != kX25519) continue;
  return groups.ok();
}

std::string tls_alert(TlsAlert alert) {
  return {21, 3, 3, 0, 2, 2, static_cast<char>(alert)};  // one fatal alert in a TLS 1.2 record
}

SocksMessage read_socks_greeting(std::string_view bytes, SocksMethod method) {
  ByteReader reader(bytes);
  const bool is_socks = reader.number<std::uint8_t>() == kSocksVersion;
  const bool offers_method =
      reader.sized(1).find(static_cast<char>(method)) != std::string_view::npos;
  if (!reader.ok()) return {};
  if (!is_socks || !offers_method) return {Parsed::Malformed};
  return {Parsed::Whole, bytes.size() - reader.rest().size()};
}

SocksMessage read_socks_login(std::string_view bytes) {
  ByteReader reader(bytes);
  const bool is_login = reader.number<std::uint8_t>() == 1;
  reader.sized(1);  // the user's name
  const std::string_view password = reader.sized(1);
  if (!reader.ok()) return {};
  if (!is_login) return {Parsed::Malformed};
  return {Parsed::Whole, bytes.size() - reader.rest().size(), {}, std::string(password)};
}

SocksMessage read_socks_request(std::string_view bytes) {
  ByteReader reader(bytes);
  const bool is_socks = reader.number<std::uint8_t>() == kSocksVersion;
  const bool connects = reader.number<std::uint8_t>() == kSocksConnect;
  reader.take(1);  // reserved
  const std::optional<std::string> host = read_socks_host(reader);
  if (!host && reader.ok()) {
    return {.parsed = Parsed::Malformed, .refusal = SocksReply::UnknownAddressType};
  }
  HostPort target{host.value_or("")};
  target.port = reader.number<std::uint16_t>();
  if (!reader.ok()) return {};
  if (!connects) return {.parsed = Parsed::Malformed, .refusal = SocksReply::UnknownCommand};
  if (!is_socks || target.host.empty() || target.port == 0) return {Parsed::Malformed};
  return {Parsed::Whole, bytes.size() - reader.rest().size(), std::move(target)};
}

std::string socks_greeting_reply(bool accepted, SocksMethod method) {
  return {kSocksVersion, accepted ? static_cast<char>(method) : '\xff'};
}

std::string socks_login_reply(bool accepted) {
  return {1, accepted ? '\0' : '\1'};
}

std::string socks_reply(SocksReply reply) {
  return {kSocksVersion, static_cast<char>(reply), 0, 1, 0, 0, 0, 0, 0, 0};  // bound to 0.0.0.0:0
}

}  // namespace corral::protocol
