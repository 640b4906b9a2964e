#include "confine/linux/dispatch/borrowed_socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/time.h>

namespace corral {
namespace {

template <typename Value>
bool get_option(int socket, int level, int name, Value& value) {
  socklen_t length = sizeof value;
  return getsockopt(socket, level, name, &value, &length) == 0;
}

}  // namespace

BorrowedSocket::BorrowedSocket(const Call& call) : socket_(call.descriptor(call.int_argument(0))) {
  if (!get_option(fd(), SOL_SOCKET, SO_DOMAIN, family_)) throw CallFailed{errno};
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
  const int result = ::connect(fd(), address.get(), address.length) == 0 ? 0 : -errno;
  if (blocking) fcntl(fd(), F_SETFL, flags);
  return result;
}

SocketAddress read_address(const Call& call, std::uint64_t pointer, int length) {
  SocketAddress address;
  if (length < 0 || length > static_cast<int>(sizeof address.storage)) throw CallFailed{EINVAL};
  address.length = length;
  call.read(pointer, &address.storage, length);
  return address;
}

}  // namespace corral
