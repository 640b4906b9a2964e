#include "terminal/descriptors.h"

#include <fcntl.h>
#include <libproc.h>
#include <sys/select.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace corral::terminal {

bool is_anonymous_pipe(int fd) {
  pipe_fdinfo info{};
  return proc_pidfdinfo(getpid(), fd, PROC_PIDFDPIPEINFO, &info, sizeof info) > 0;
}

bool is_harmless_device(const struct stat& status) {
  constexpr std::array kHarmless = {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"};
  return S_ISCHR(status.st_mode) && std::ranges::any_of(kHarmless, [&](const char* path) {
           struct stat known {};
           return stat(path, &known) == 0 && known.st_rdev == status.st_rdev;
         });
}

// Only root owns these devices, and root cannot launch here.
Fd reopen_unchangeable(int /*device*/) {
  return {};
}

// macOS does not say whether a process is waiting to read a terminal. With no peer to ask, the
// relay passes each key on as it is typed.
Fd open_pty_peer(int /*master*/) {
  return {};
}

bool has_waiting_reader(int /*terminal*/) {
  return false;
}

bool has_waiting_poller(int /*master*/, int /*peer*/) {
  return false;
}

// poll() here calls /dev/tty and other devices invalid. select() takes them, and reports a hang-up
// as readable.
int poll_devices(std::span<pollfd> waits, int timeout_ms) {
  fd_set readable;
  fd_set writable;
  FD_ZERO(&readable);
  FD_ZERO(&writable);
  int highest = -1;
  for (const pollfd& wait : waits) {
    if (wait.fd >= FD_SETSIZE)
      return poll(waits.data(), static_cast<nfds_t>(waits.size()), timeout_ms);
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

}  // namespace corral::terminal
