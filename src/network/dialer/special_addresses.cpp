#include "network/dialer/special_addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>

#include "base/shortage.h"

namespace corral::network {
namespace {

struct SpecialBlock {
  Subnet subnet;
  std::string_view use;
};

Subnet known_subnet(std::string_view text) {
  return Subnet::parse(text).value();
}

constexpr std::string_view kReservedUse = "a reserved address";

// From IANA's special-purpose registries. IPv6 outside 2000::/3 is reserved as a whole, which
// takes in the IPv4-compatible, translated and local NAT64 forms.
const std::vector<SpecialBlock>& special_blocks() {
  static const std::vector<SpecialBlock> blocks = [] {
    std::vector<SpecialBlock> all;
    const auto add = [&](std::string_view use, std::initializer_list<std::string_view> subnets) {
      for (const std::string_view text : subnets) all.push_back({known_subnet(text), use});
    };
    add("a loopback address", {"127.0.0.0/8", "0.0.0.0/8", "::/127"});
    // Most of these lie in the private ranges, so they come first.
    add("a cloud platform's address",
        {"168.63.129.16/32", "100.100.100.200/32", "fd00:ec2::/32", "fd20:ce::254/128",
         "fd00:c1::a9fe:a9fe/128", "fd00:42::42/128", "fd00:a9fe:a9fe::1/128",
         "fd00:100::100:200/128"});
    add(kPrivateUse, {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7",
                      "fec0::/10"});
    add("a link-local address", {"169.254.0.0/16", "fe80::/10"});
    add("a multicast address", {"224.0.0.0/4", "ff00::/8"});
    add("a tunnel's address", {"192.88.99.0/24", "2001::/32", "2002::/16"});
    add(kReservedUse, {"192.0.0.0/24", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24",
                       "203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "3fff::/20",
                       "64:ff9b:1::/48", "100::/63", "5f00::/16"});
    return all;
  }();
  return blocks;
}

// ISATAP puts an IPv4 address after 0000:5efe or 0200:5efe, under any prefix.
bool is_isatap(const IpAddress& address) {
  const auto& bytes = address.bytes;
  return (bytes[8] & ~2) == 0 && bytes[9] == 0 && bytes[10] == 0x5e && bytes[11] == 0xfe;
}

int local_prefix_bits(const ifaddrs& entry) {
  constexpr int kWidestSite = 48;
  constexpr int kOneLink = 64;  // DHCPv6 gives a /128 of it
  if (entry.ifa_addr->sa_family != AF_INET6) return 128;
  if (entry.ifa_netmask == nullptr) return kOneLink;
  int bits = 0;
  for (const std::uint8_t byte :
       reinterpret_cast<const sockaddr_in6*>(entry.ifa_netmask)->sin6_addr.s6_addr) {
    bits += std::popcount(byte);
  }
  // The /64 around ::1 would take in all of IPv4.
  return (entry.ifa_flags & IFF_LOOPBACK) != 0 ? 128 : std::clamp(bits, kWidestSite, kOneLink);
}

}  // namespace

IpAddress without_nat64(const IpAddress& address) {
  static const Subnet nat64 = known_subnet("64:ff9b::/96");
  return nat64.contains(address) ? IpAddress::v4(address.v4_number()) : address;
}

std::string_view special_use(const IpAddress& address) {
  const IpAddress plain = without_nat64(address);
  for (const SpecialBlock& block : special_blocks()) {
    if (block.subnet.contains(plain)) return block.use;
  }
  const bool global = plain.is_v4() || ((plain.bytes[0] & 0xe0) == 0x20 && !is_isatap(plain));
  return global ? std::string_view() : kReservedUse;
}

bool names_private_addresses(const Subnet& subnet) {
  return subnet.prefix_bits == 128 ||
         std::ranges::any_of(special_blocks(), [&](const SpecialBlock& block) {
           return block.subnet.prefix_bits <= subnet.prefix_bits &&
                  block.subnet.contains(subnet.address);
         });
}

bool OwnAddresses::contains(const IpAddress& address) {
  const auto now = std::chrono::steady_clock::now();
  if (!read_at_ || now - *read_at_ > std::chrono::seconds(1)) {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) {
      throw_if_shortage("list this machine's addresses");
      return true;  // not known to be another's
    }
    subnets_.clear();
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr) continue;
      if (const auto endpoint = Endpoint::from(entry->ifa_addr, sizeof(sockaddr_in6))) {
        subnets_.push_back({endpoint->address, local_prefix_bits(*entry)});
      }
    }
    freeifaddrs(first);
    read_at_ = now;
  }
  const IpAddress plain = without_nat64(address);
  return std::ranges::any_of(subnets_, [&](const Subnet& own) { return own.contains(plain); });
}

}  // namespace corral::network
