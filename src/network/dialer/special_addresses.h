#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include "base/address.h"

namespace corral::network {

inline constexpr std::string_view kPrivateUse = "a private address";

// Why an address is not on the public internet: "a loopback address". Empty if it is.
std::string_view special_use(const IpAddress& address);

// Whether the subnet is one address, or lies wholly outside the public internet. To write such a
// rule is to name private addresses on purpose, which 0.0.0.0/0 does not.
bool names_private_addresses(const Subnet& subnet);

// The IPv4 address that a NAT64 address leads to, else the address itself.
IpAddress without_nat64(const IpAddress& address);

// The addresses of the host's interfaces, at most a second old. With IPv6 a home or office network
// has global addresses, so there the interface's whole prefix counts.
class OwnAddresses {
 public:
  bool contains(const IpAddress& address);

 private:
  std::optional<std::chrono::steady_clock::time_point> read_at_;
  std::vector<Subnet> subnets_;
};

}  // namespace corral::network
