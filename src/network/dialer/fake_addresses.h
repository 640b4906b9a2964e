#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/address.h"
#include "plan/network.h"

namespace corral::network {

// The gateway as an HTTP CONNECT and SOCKS5 proxy, for programs that insist on one.
inline constexpr std::string_view kProxyName = "proxy.corral.internal";
inline constexpr std::uint32_t kProxyAddress = plan::kInsideAddress + 1;

// The addresses that stand for names inside the sandbox. Past kMaxNames the oldest name is
// forgotten, and its address leads nowhere until the whole range has been used.
class FakeAddresses {
 public:
  static constexpr std::size_t kMaxNames = 8192;

  std::uint32_t address_for(const std::string& name);
  [[nodiscard]] const std::string* name_at(const IpAddress& address) const;

 private:
  std::deque<std::string> names_;  // oldest first
  std::uint32_t oldest_slot_ = 0;
  std::unordered_map<std::string_view, std::uint32_t> addresses_;  // its keys are in names_
};

}  // namespace corral::network
