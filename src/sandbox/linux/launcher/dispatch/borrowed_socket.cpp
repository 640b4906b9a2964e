#include "sandbox/linux/launcher/dispatch/borrowed_socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/error.h"

namespace corral::sandbox {
namespace {

template <typename Value>
bool get_option(int socket, int level, int name, Value& value) {
  socklen_t length = sizeof value;
  return getsockopt(socket, level, name, &value, &length) == 0;
}

// A connection carries the effective ids, and a message the real ones. The saved id stays root's,
// as the way back. The raw calls change this thread alone.
template <typename SystemCall>
std::int64_t call_as(std::optional<uid_t> id, const SystemCall& system_call) {
  const auto attempt = [&]() -> std::int64_t {
    const std::int64_t result = system_call();
    return result < 0 ? -errno : result;
  };
  if (!id) return attempt();
  const uid_t user = getuid();
  const gid_t group = getgid();
  const gid_t effective_group = getegid();
  check(syscall(SYS_setresgid, *id, *id, -1), "act as the command");
  check(syscall(SYS_setresuid, *id, *id, -1), "act as the command");
  const std::int64_t result = attempt();
  check(syscall(SYS_setresuid, -1, 0, -1), "return to root's id");
  check(syscall(SYS_setresuid, user, -1, -1), "return to root's id");
  check(syscall(SYS_setresgid, group, effective_group, -1), "return to root's group");
  return result;
}

}  // namespace

BorrowedSocket::BorrowedSocket(const Call& call, std::optional<uid_t> acting_id)
    : socket_(call.descriptor(call.int_argument(0))) {
  if (!get_option(fd(), SOL_SOCKET, SO_DOMAIN, family_)) throw CallFailed{errno};
  if (family_ == AF_UNIX) acting_id_ = acting_id;
}

int BorrowedSocket::type() const {
  int type = 0;
  if (!get_option(fd(), SOL_SOCKET, SO_TYPE, type)) throw CallFailed{errno};
  return type;
}

bool BorrowedSocket::is_unconnected_tcp() const {
  std::uint8_t state = 0;  // the first byte of tcp_info
  return (family_ == AF_INET || family_ == AF_INET6) &&
         get_option(fd(), IPPROTO_TCP, TCP_INFO, state) && state == TCP_CLOSE;
}

bool BorrowedSocket::is_patient() const {
  timeval timeout{};
  if ((fcntl(fd(), F_GETFL) & O_NONBLOCK) != 0) return false;
  if (!get_option(fd(), SOL_SOCKET, SO_SNDTIMEO, timeout) || !timerisset(&timeout)) return true;
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - borrowed_;
  return waited.count() <
         static_cast<double>(timeout.tv_sec) + static_cast<double>(timeout.tv_usec) / 1e6;
}

int BorrowedSocket::connect(const SocketAddress& address) const {
  const int flags = fcntl(fd(), F_GETFL);
  const bool blocking = (flags & O_NONBLOCK) == 0;
  if (blocking) fcntl(fd(), F_SETFL, flags | O_NONBLOCK);
  const std::int64_t result =
      call_as(acting_id_, [&] { return ::connect(fd(), address.get(), address.length); });
  if (blocking) fcntl(fd(), F_SETFL, flags);
  return static_cast<int>(result);
}

std::int64_t BorrowedSocket::send(const msghdr& message, int flags) const {
  return call_as(acting_id_,
                 [&] { return sendmsg(fd(), &message, flags | MSG_DONTWAIT | MSG_NOSIGNAL); });
}

SocketAddress read_address(const Call& call, std::uint64_t pointer, int length) {
  SocketAddress address;
  if (length < 0 || length > static_cast<int>(sizeof address.storage)) throw CallFailed{EINVAL};
  address.length = length;
  call.read(pointer, &address.storage, length);
  return address;
}

}  // namespace corral::sandbox
