#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "base/error.h"
#include "base/fd.h"

namespace corral {

// Two connected stream sockets, closed on exec. macOS has no SOCK_CLOEXEC.
inline std::pair<Fd, Fd> make_stream_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket pair");
  std::pair pair{Fd(ends[0]), Fd(ends[1])};
  for (const int end : ends) check(fcntl(end, F_SETFD, FD_CLOEXEC), "make a socket pair");
  return pair;
}

}  // namespace corral
