#include "sandbox/linux/launcher/dispatch/diversion.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "plan/network.h"

namespace corral::sandbox {
namespace {

constexpr std::chrono::seconds kIdleTime{2};

Endpoint own_endpoint(int socket) {
  SocketAddress address;
  if (getsockname(socket, address.get(), &address.length) < 0) throw CallFailed{errno};
  return Endpoint::from(address.get(), address.length).value_or(Endpoint{});
}

// This hop is never congested, and pacing it, as BBR would, only costs timers. Anyone may pick
// Reno.
void leave_unpaced(int socket) {
  constexpr std::string_view kPlainest = "reno";
  setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, kPlainest.data(), kPlainest.size());
}

}  // namespace

Diversion::Diversion(Fd listener, EventLoop& loop, Egress& egress)
    : listener_(std::move(listener)), loop_(loop), egress_(egress) {}

void Diversion::open() {
  // Each accepted socket inherits these.
  leave_unpaced(listener_.get());
  const int on = 1;
  setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Listening without a bind takes a free port, and shutting down gives it back.
  if (listen(listener_.get(), kMaxPending) < 0) throw CallFailed{errno};
  port_ = own_endpoint(listener_.get()).port;
  readable_ = loop_.on_readable(listener_.get(), [this] { accept_all(); });
}

void Diversion::close_when_idle() {
  idle_ = loop_.after(kIdleTime, [this] {
    accept_all();
    readable_.cancel();
    shutdown(listener_.get(), SHUT_RD);
    pending_.clear();
    port_ = 0;
  });
}

SocketAddress Diversion::entrance_for(const BorrowedSocket& socket, const Endpoint& destination) {
  if (pending_.size() >= kMaxPending) throw CallFailed{ENOBUFS};
  if (port_ == 0) open();
  close_when_idle();
  leave_unpaced(socket.fd());
  IpAddress address = IpAddress::v4(plan::kInsideAddress);
  if (!destination.address.is_v4())
    address.bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return Endpoint{address, port_}.for_family(socket.family());
}

void Diversion::expect(const BorrowedSocket& socket, const Endpoint& destination) {
  pending_[own_endpoint(socket.fd())] = destination;
  // The handshake is usually over, so the server and the gateway can start before the caller does.
  accept_all();
}

void Diversion::accept_all() {
  for (std::size_t count = 0; count < kMaxPending; ++count) {
    SocketAddress peer;
    Fd client(accept4(listener_.get(), peer.get(), &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) return;
    // One that came of its own accord is dropped.
    const auto expected =
        pending_.extract(Endpoint::from(peer.get(), peer.length).value_or(Endpoint{}));
    if (expected) egress_.accept(expected.mapped(), std::move(client));
    if (pending_.empty()) return;
  }
}

}  // namespace corral::sandbox
