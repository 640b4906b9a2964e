#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

// The one spelling that rules are matched against: a lower-case name with no final dot, or an
// address as IpAddress writes it. Nothing for other text, such as "127.1", which resolvers would
// read as an address.
std::optional<std::string> canonical_host(std::string_view text);

struct HostPort {
  std::string host;        // canonical
  std::uint16_t port = 0;  // 0 where the text names none

  // "host", "host:port" or "[address]:port".
  static std::optional<HostPort> parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  bool operator==(const HostPort&) const = default;
  bool operator<(const HostPort& other) const {
    return host == other.host ? port < other.port : host < other.host;
  }
};

inline bool is_web_port(std::uint16_t port) {
  return port == 80 || port == 443;
}

}  // namespace corral::protocol
