#include "base/channel.h"

#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/frames.h"
#include "base/macos/descriptors.h"

namespace corral {
namespace {

// With room for a whole message as the low-water mark, a send takes all of it or none, and the
// socket is writable only when it would take all.
Channel as_channel(int socket) {
  Fd fd = adopt_descriptor(socket);
  const int whole = Channel::kMaxBytes + 1024;
  const int room = 8 * whole;
  for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
    check(setsockopt(socket, SOL_SOCKET, option, &room, sizeof room), "size a socket's buffer");
  }
  check(setsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &whole, sizeof whole), "set a low-water mark");
  return Channel(std::move(fd));
}

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket pair");
  return {as_channel(ends[0]), as_channel(ends[1])};
}

Channel::Status Channel::send(std::string_view bytes, std::span<const int> fds) const {
  return send_frame(fd(), bytes, fds);
}

Channel::Status Channel::receive(Message& message) const {
  return receive_frame(fd(), message);
}

}  // namespace corral
