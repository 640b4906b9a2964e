#include "sandbox/linux/launcher/dispatch/socket_calls.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "base/test_switches.h"
#include "sandbox/linux/launcher/dispatch/sending.h"
#include "sandbox/linux/namespaces.h"

namespace corral::sandbox {
namespace {

struct Connecting {
  BorrowedSocket socket;
  CheckedAddress destination;

  [[nodiscard]] int attempt() const { return socket.connect(destination.address); }
};

bool is_in_private_range(const IpAddress& address) {
  return std::ranges::any_of(
      std::array{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"},
      [&](const char* range) { return Subnet::parse(range).value().contains(address); });
}

// Gives a blocking caller the final result. Calling connect again is how to ask for it.
Reply finish_connecting(const std::shared_ptr<Connecting>& connecting, int result) {
  const bool is_under_way = result == -EINPROGRESS || result == -EALREADY;
  const bool backlog_is_full = result == -EAGAIN && connecting->socket.family() == AF_UNIX;
  if (!(is_under_way || backlog_is_full) || !connecting->socket.is_patient()) {
    return Reply::done(result);
  }
  const auto again = [connecting] { return finish_connecting(connecting, connecting->attempt()); };
  // On loopback the handshake is usually over by now.
  if (result == -EINPROGRESS) return again();
  return Reply::later(is_under_way ? connecting->socket.fd() : -1, again);
}

}  // namespace

SocketCalls::SocketCalls(const plan::LaunchSpec& spec, EventLoop& loop, Egress& egress,
                         Fd inside_socket)
    : egress_(egress),
      checks_addresses_(spec.locks.checks_sockets() && !is_dropped("socket-checks")),
      has_engine_(spec.engine.has_value()),
      diversion_(std::move(inside_socket), loop, egress),
      files_(spec, loop) {
  if (spec.identity.mode == plan::Identity::Mode::Mapped) acting_id_ = host_user(spec.identity);
}

Dispatcher::Handlers SocketCalls::handlers() {
  const auto send = [this](const Call& call) { return on_send(call); };
  return {
      {SYS_connect, [this](const Call& call) { return on_connect(call); }},
      {SYS_bind, [this](const Call& call) { return on_bind(call); }},
      {SYS_sendto, send},
      {SYS_sendmsg, send},
      {SYS_sendmmsg, send},
      {SYS_clone,
       [this](const Call&) {
         descriptors_are_shared_ = true;
         return Reply::proceed();
       }},
  };
}

// True if nobody can put another socket in place of the one that is checked. The caller itself is
// waiting, so that leaves its threads, and any process that was cloned to share descriptors.
bool SocketCalls::has_steady_descriptors(const Call& call) const {
  return !descriptors_are_shared_ && call.is_only_thread();
}

Reply SocketCalls::on_connect(const Call& call) {
  const bool is_steady = checks_addresses_ && has_steady_descriptors(call);
  BorrowedSocket socket(call, acting_id_);
  if (!checks_addresses_ && socket.family() == AF_UNIX) return Reply::proceed();
  const SocketAddress address = read_address(call, call.argument(1), call.int_argument(2));
  call.confirm();

  const std::optional<Endpoint> endpoint = Endpoint::from(address.get(), address.length);
  if (endpoint && address.family() == socket.family() && socket.is_unconnected_tcp()) {
    // The engine's rules know its networks, and see to any other address.
    const bool may_be_container = has_engine_ && is_in_private_range(endpoint->address);
    const Egress::Route route = may_be_container ? Egress::Route::Inside : egress_.route(*endpoint);
    if (route == Egress::Route::Refused) return Reply::done(-ECONNREFUSED);
    if (route == Egress::Route::Outside) return divert(std::move(socket), *endpoint);
  }
  const bool is_unix = socket.family() == AF_UNIX;
  if (!checks_addresses_ || (is_steady && !is_unix)) return Reply::proceed();

  if (socket.family() == AF_NETLINK) require_kernel_address(address);
  CheckedAddress checked = is_unix ? files_.check_address(call, address) : CheckedAddress{address};
  const auto connecting =
      std::make_shared<Connecting>(Connecting{std::move(socket), std::move(checked)});
  return finish_connecting(connecting, connecting->attempt());
}

Reply SocketCalls::divert(BorrowedSocket socket, const Endpoint& destination) {
  const SocketAddress entrance = diversion_.entrance_for(socket, destination);
  const auto connecting = std::make_shared<Connecting>(Connecting{std::move(socket), {entrance}});
  const int result = connecting->attempt();
  if (result == 0 || result == -EINPROGRESS) diversion_.expect(connecting->socket, destination);
  return finish_connecting(connecting, result);
}

// A bind that cheats here only makes a socket that nobody can reach.
Reply SocketCalls::on_bind(const Call& call) {
  if (!file_named_by(read_address(call, call.argument(1), call.int_argument(2))).empty()) {
    BorrowedSocket socket(call, acting_id_);
    call.confirm();
    if (socket.family() == AF_UNIX) files_.await_bind(socket.release());
  }
  return Reply::proceed();
}

// Of all sockets only a Unix datagram one can send to a file that a message names.
Reply SocketCalls::on_send(const Call& call) {
  const bool is_steady = has_steady_descriptors(call);
  BorrowedSocket socket(call, acting_id_);
  if (is_steady && (socket.family() != AF_UNIX || socket.type() != SOCK_DGRAM)) {
    return Reply::proceed();
  }
  return send_for(call, std::move(socket), files_);
}

}  // namespace corral::sandbox
