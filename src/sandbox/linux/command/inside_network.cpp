#include "sandbox/linux/command/inside_network.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <cstring>

#include "base/address.h"
#include "base/error.h"
#include "base/test_switches.h"
#include "plan/network.h"

namespace corral::sandbox {
namespace {

Fd open_udp_socket() {
  return Fd(check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
}

ifreq request_for(std::string_view device) {
  ifreq request{};
  device.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

void set_alias(int handle, unsigned long what, std::uint32_t address) {
  ifreq request = request_for("lo:corral");
  const SocketAddress value = Endpoint{IpAddress::v4(address)}.for_family(AF_INET);
  std::memcpy(&request.ifr_addr, value.get(), value.length);
  check(ioctl(handle, what, &request), "give the loopback device its address");
}

void raise_loopback() {
  const Fd handle = open_udp_socket();
  ifreq request = request_for("lo");
  check(ioctl(handle.get(), SIOCGIFFLAGS, &request), "find the loopback device");
  if ((request.ifr_flags & IFF_UP) != 0) throw Error("the network namespace is not a new one");
  // With an address beyond 127/8, getaddrinfo believes that IPv4 works.
  set_alias(handle.get(), SIOCSIFADDR, plan::kInsideAddress);
  set_alias(handle.get(), SIOCSIFNETMASK, ~0U << (32 - plan::kFakePrefixBits));
  request.ifr_flags |= IFF_UP;
  check(ioctl(handle.get(), SIOCSIFFLAGS, &request), "bring up the loopback device");
}

}  // namespace

void set_up_network(const Fd& kernel_settings) {
  if (is_dropped("netns")) return;
  raise_loopback();
  const auto set = [&](const char* name, std::string_view value) {
    const Fd file(openat(kernel_settings.get(), name, O_WRONLY | O_CLOEXEC));
    if (!file || !write_all(file.get(), value)) throw_errno("set the sandbox's", name);
  };
  set("net/ipv4/ip_unprivileged_port_start", "0");
  // Connections to many destinations are led to one port. With a random clock for each, the port
  // would take a new one for an old packet of one that has closed, and leave it waiting.
  set("net/ipv4/tcp_timestamps", "2");
}

Fd open_dns_socket(bool has_resolv_conf) {
  Fd stub = open_udp_socket();
  if (is_dropped("netns")) return stub;
  const int yes = 1;  // so that a DNS server inside can bind the wildcard address
  check(setsockopt(stub.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes), "share the DNS port");
  // With no resolv.conf to replace, resolvers ask the loopback address.
  const Endpoint endpoint{IpAddress::v4(has_resolv_conf ? plan::kInsideAddress : INADDR_LOOPBACK),
                          53};
  const SocketAddress address = endpoint.for_family(AF_INET);
  check(bind(stub.get(), address.get(), address.length), "bind the DNS stub");
  return stub;
}

Fd open_inside_socket(int family) {
  return Fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace corral::sandbox
