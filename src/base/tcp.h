#pragma once

#include <sys/socket.h>

namespace corral {

// Whether closing the socket, or the death of its last holder, resets the connection. A peer takes
// an ordinary close for the end of the data.
inline void reset_on_close(int socket, bool resets) {
  const linger choice{resets ? 1 : 0, 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &choice, sizeof choice);
}

}  // namespace corral
