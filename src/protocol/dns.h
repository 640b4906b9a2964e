#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

struct DnsQuery {
  // Response codes, from RFC 1035 and RFC 6891.
  enum class Fault : std::uint8_t { None = 0, Malformed = 1, NotImplemented = 4, BadVersion = 16 };

  std::uint16_t id = 0;
  std::uint16_t echoed_flags = 0;
  Fault fault = Fault::None;
  bool wants_ipv4 = false;
  std::string name;      // canonical; empty if it is not a host name, or there is a fault
  std::string question;  // as it was sent, letter case and all; empty if it cannot be read
  std::optional<std::uint16_t> echoed_edns_flags;  // if it uses EDNS

  // Nothing for what gets no answer: a response, or less than a header.
  static std::optional<DnsQuery> parse(std::string_view datagram);

  // With address 0 there is no such name. A question for any other record gets an empty answer.
  [[nodiscard]] std::string answer(std::uint32_t address) const;
};

}  // namespace corral::protocol
