#include "network/dialer/published_port.h"

#include <fmt/format.h>

#include <cstring>

#include "base/address.h"
#include "network/system_calls.h"

namespace corral::network {
namespace {

constexpr std::chrono::milliseconds kAcceptPause(100);

Fd listen_at(const Endpoint& endpoint) {
  const SocketAddress address = endpoint.for_family(endpoint.address.is_v4() ? AF_INET : AF_INET6);
  Fd listener = open_tcp_socket(address.family());
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
      bind(listener.get(), address.get(), address.length) < 0 ||
      listen(listener.get(), SOMAXCONN) < 0) {
    listener.reset();
  }
  return listener;
}

}  // namespace

PublishedPort::PublishedPort(policy::Setting<std::uint16_t> port) : port_(std::move(port)) {
  for (const char* loopback : {"127.0.0.1", "::1"}) {
    const Endpoint endpoint{IpAddress::parse(loopback).value(), port_.value};
    if (Fd listener = listen_at(endpoint)) {
      SocketAddress bound;
      check(getsockname(listener.get(), bound.get(), &bound.length), "name a socket");
      port_.value = Endpoint::from(bound.get(), bound.length).value_or(endpoint).port;
      listeners_.push_back(std::move(listener));
      continue;
    }
    const int error = errno;
    if (!endpoint.address.is_v4() && (error == EAFNOSUPPORT || error == EADDRNOTAVAIL)) continue;
    throw policy::error_at(
        port_.origin, fmt::format("cannot publish {}: {}", endpoint.text(), std::strerror(error)),
        {{"fix", error == EACCES ? "use a port from 1024 up"
                                 : "stop what listens there, or take a free port with 0:PORT"}});
  }
}

void PublishedPort::serve(EventLoop& loop, std::function<void(Fd)> accepted) {
  accepted_ = std::move(accepted);
  watch(loop);
}

void PublishedPort::watch(EventLoop& loop) {
  waits_.clear();
  for (const Fd& listener : listeners_) {
    waits_.push_back(loop.on_readable(listener.get(), [this, &loop, &listener] {
      if (Fd client = accept_tcp_socket(listener.get())) return accepted_(std::move(client));
      if (errno == EAGAIN || errno == ECONNABORTED) return;
      // Out of descriptors or memory, the listener would stay readable and the loop would spin.
      waits_.clear();
      waits_.push_back(loop.after(kAcceptPause, [this, &loop] { watch(loop); }));
    }));
  }
}

policy::PortMapping PublishedPorts::add(Mapping mapping) {
  policy::PortMapping& wanted = mapping.value;
  for (const Entry& entry : ports_) {
    const policy::PortMapping& other = entry.mapping.value;
    if (other.inside == wanted.inside && (wanted.host == 0 || other.host == wanted.host))
      return other;
  }
  if (ports_.size() == kMaxPorts) {
    throw policy::error_at(mapping.origin,
                           fmt::format("a run can publish at most {} ports", kMaxPorts));
  }
  PublishedPort port({wanted.host, mapping.origin});
  wanted.host = port.port().value;
  return ports_.emplace_back(Entry{std::move(mapping), std::move(port)}).mapping.value;
}

void PublishedPorts::serve(EventLoop& loop,
                           const std::function<void(const Mapping&, Fd)>& accepted) {
  for (Entry& entry : ports_) {
    entry.port.serve(loop,
                     [&entry, accepted](Fd client) { accepted(entry.mapping, std::move(client)); });
  }
}

std::vector<PublishedPorts::Mapping> PublishedPorts::all() const {
  std::vector<Mapping> mappings;
  mappings.reserve(ports_.size());
  for (const Entry& entry : ports_) mappings.push_back(entry.mapping);
  return mappings;
}

}  // namespace corral::network
