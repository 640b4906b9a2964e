#include "terminal/descriptors.h"

#include <fcntl.h>
#include <libproc.h>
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

}  // namespace corral::terminal
