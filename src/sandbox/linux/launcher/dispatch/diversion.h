#pragma once

#include <cstdint>
#include <map>

#include "base/event_loop.h"
#include "sandbox/egress.h"
#include "sandbox/linux/launcher/dispatch/borrowed_socket.h"

namespace corral::sandbox {

// References the command's outward connections to the supervisor. The listener is inside the
// sandbox, on a passing port and only while in use, so a server there can bind any port.
class Diversion {
 public:
  static constexpr std::size_t kMaxPending = 4096;  // one more fails with ENOBUFS

  Diversion(Fd listener, EventLoop& loop, Egress& egress);

  // Where to connect the socket instead.
  SocketAddress entrance_for(const BorrowedSocket& socket, const Endpoint& destination);

  // Once it is connecting there.
  void expect(const BorrowedSocket& socket, const Endpoint& destination);

 private:
  void open();
  void close_when_idle();
  void accept_all();

  Fd listener_;
  EventLoop& loop_;
  Egress& egress_;
  std::uint16_t port_ = 0;                // 0 while closed
  std::map<Endpoint, Endpoint> pending_;  // from each source to its destination
  EventLoop::Wait readable_;
  EventLoop::Wait idle_;
};

}  // namespace corral::sandbox
