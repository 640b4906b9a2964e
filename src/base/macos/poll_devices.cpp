#include "base/poll_devices.h"

#include <sys/select.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace corral {
namespace {

// select() reports a hang-up as readable.
int select_devices(std::span<pollfd> waits, int timeout_ms) {
  fd_set readable;
  fd_set writable;
  FD_ZERO(&readable);
  FD_ZERO(&writable);
  int highest = -1;
  for (const pollfd& wait : waits) {
    if (wait.fd < 0) continue;
    if ((wait.events & POLLIN) != 0) FD_SET(wait.fd, &readable);
    if ((wait.events & POLLOUT) != 0) FD_SET(wait.fd, &writable);
    highest = std::max(highest, wait.fd);
  }
  timeval patience{timeout_ms / 1000, timeout_ms % 1000 * 1000};
  const int ready =
      select(highest + 1, &readable, &writable, nullptr, timeout_ms < 0 ? nullptr : &patience);
  for (pollfd& wait : waits) {
    wait.revents = 0;
    if (ready <= 0 || wait.fd < 0) continue;
    if (FD_ISSET(wait.fd, &readable)) wait.revents |= POLLIN;
    if (FD_ISSET(wait.fd, &writable)) wait.revents |= POLLOUT;
    // A terminal that has gone is revoked, and then is a terminal no longer.
    struct stat status {};
    const bool is_gone = wait.revents != 0 && (fstat(wait.fd, &status) < 0 || status.st_mode == 0);
    if (is_gone) wait.revents |= POLLHUP;
  }
  return ready;
}

}  // namespace

// poll() here calls /dev/tty and most other devices invalid, and misses the end of a named pipe.
int poll_devices(std::span<pollfd> waits, int timeout_ms) {
  if (std::ranges::all_of(waits, [](const pollfd& wait) { return wait.fd < FD_SETSIZE; })) {
    const int ready = select_devices(waits, timeout_ms);
    if (ready >= 0 || errno != EBADF) return ready;  // only poll() says which is closed
  }
  return poll(waits.data(), static_cast<nfds_t>(waits.size()), timeout_ms);
}

}  // namespace corral
