#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral {

struct DnsQuery {
  std::uint16_t id = 0;
  bool wants_recursion = false;
  bool wants_ipv4 = false;
  std::string name;      // canonical; empty if it is not a host name
  std::string question;  // as it was sent, letter case and all

  // Nothing unless it is a standard query with one question.
  static std::optional<DnsQuery> parse(std::string_view datagram);

  // With address 0 there is no such name. A question for any other record gets an empty answer.
  [[nodiscard]] std::string answer(std::uint32_t address) const;
};

}  // namespace corral
