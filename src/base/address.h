#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral {

// An IP address. IPv4 is held as ::ffff:a.b.c.d, so its two spellings compare equal.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  static IpAddress v4(std::uint32_t number);
  static std::optional<IpAddress> parse(std::string_view text);  // no brackets, no zone

  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] std::uint32_t v4_number() const;  // the last four bytes
  [[nodiscard]] std::string text() const;
  bool operator==(const IpAddress&) const = default;
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that <=> is compared with
  auto operator<=>(const IpAddress&) const = default;
};

struct Subnet {
  IpAddress address;
  int prefix_bits = 128;  // of all 16 bytes: an IPv4 /8 is 104

  static std::optional<Subnet> parse(std::string_view text);  // an address, or CIDR

  [[nodiscard]] bool contains(const IpAddress& other) const;
  [[nodiscard]] std::string text() const;
  bool operator==(const Subnet&) const = default;
};

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  // For a Unix socket. A path that is too long is cut.
  static SocketAddress of_path(std::string_view path);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] int family() const { return storage.ss_family; }
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  static std::optional<Endpoint> from(const sockaddr* address, socklen_t length);

  // For a socket of this family: AF_INET6 takes IPv4 too.
  [[nodiscard]] SocketAddress for_family(int family) const;
  [[nodiscard]] std::string text() const;
  bool operator==(const Endpoint&) const = default;
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that <=> is compared with
  auto operator<=>(const Endpoint&) const = default;
};

}  // namespace corral
