#include "base/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace corral {
namespace {

constexpr std::size_t kV4Offset = 12;
constexpr int kV4PrefixBits = 96;
constexpr socklen_t kShortestV6Length = 24;  // RFC 2133's form, which kernels still accept

}  // namespace

IpAddress IpAddress::v4(std::uint32_t number) {
  IpAddress address;
  address.bytes[10] = address.bytes[11] = 0xff;
  const std::uint32_t wire = htonl(number);
  std::memcpy(&address.bytes[kV4Offset], &wire, sizeof wire);
  return address;
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  in_addr four{};
  if (inet_pton(AF_INET, terminated.c_str(), &four) == 1) return v4(ntohl(four.s_addr));
  IpAddress address;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

bool IpAddress::is_v4() const {
  return *this == v4(v4_number());
}

std::uint32_t IpAddress::v4_number() const {
  std::uint32_t wire = 0;
  std::memcpy(&wire, &bytes[kV4Offset], sizeof wire);
  return ntohl(wire);
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? kV4Offset : 0], buffer.data(),
                   buffer.size());
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<IpAddress> address = IpAddress::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return Subnet{*address};
  const std::string_view digits = text.substr(slash + 1);
  std::uint8_t bits = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), bits);
  const int total = bits + (text.find(':') == std::string_view::npos ? kV4PrefixBits : 0);
  if (error != std::errc{} || end != digits.data() + digits.size() || total > 128) {
    return std::nullopt;
  }
  Subnet subnet{*address, total};
  // A range wider than all of IPv4 has no IPv4 spelling. This byte's last bit is not part of it.
  if (address->is_v4() && total < kV4PrefixBits) subnet.address.bytes[kV4Offset - 1] &= 0xfe;
  return subnet;
}

bool Subnet::contains(const IpAddress& other) const {
  for (std::size_t index = 0; index < address.bytes.size(); ++index) {
    const int bits = std::clamp(prefix_bits - 8 * static_cast<int>(index), 0, 8);
    if ((address.bytes[index] ^ other.bytes[index]) >> (8 - bits) != 0) return false;
  }
  return true;
}

std::string Subnet::text() const {
  if (prefix_bits == 128) return address.text();
  return address.text() + "/" + std::to_string(prefix_bits - (address.is_v4() ? kV4PrefixBits : 0));
}

SocketAddress SocketAddress::of_path(std::string_view path) {
  SocketAddress address{.length = sizeof(sockaddr_un)};
  auto* named = reinterpret_cast<sockaddr_un*>(address.get());
  named->sun_family = AF_UNIX;
  path.copy(named->sun_path, sizeof named->sun_path - 1);
  return address;
}

std::optional<Endpoint> Endpoint::from(const sockaddr* address, socklen_t length) {
  if (length >= sizeof(sockaddr_in) && address->sa_family == AF_INET) {
    sockaddr_in four{};
    std::memcpy(&four, address, sizeof four);
    return Endpoint{IpAddress::v4(ntohl(four.sin_addr.s_addr)), ntohs(four.sin_port)};
  }
  if (length >= kShortestV6Length && address->sa_family == AF_INET6) {
    sockaddr_in6 six{};
    std::memcpy(&six, address, kShortestV6Length);
    Endpoint endpoint{{}, ntohs(six.sin6_port)};
    std::memcpy(endpoint.address.bytes.data(), &six.sin6_addr, sizeof six.sin6_addr);
    return endpoint;
  }
  return std::nullopt;
}

SocketAddress Endpoint::for_family(int family) const {
  SocketAddress result;
  if (family == AF_INET) {
    sockaddr_in four{};
    four.sin_family = AF_INET;
    four.sin_port = htons(port);
    four.sin_addr.s_addr = htonl(address.v4_number());
    result.length = sizeof four;
    std::memcpy(&result.storage, &four, sizeof four);
  } else {
    sockaddr_in6 six{};
    six.sin6_family = AF_INET6;
    six.sin6_port = htons(port);
    std::memcpy(&six.sin6_addr, address.bytes.data(), sizeof six.sin6_addr);
    result.length = sizeof six;
    std::memcpy(&result.storage, &six, sizeof six);
  }
  return result;
}

std::string Endpoint::text() const {
  const std::string host = address.is_v4() ? address.text() : "[" + address.text() + "]";
  return host + ":" + std::to_string(port);
}

}  // namespace corral
