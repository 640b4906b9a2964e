#include "base/ending.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>

#include "base/poll_devices.h"

namespace corral {
namespace {

// The command answers the signal first, and a slow reader should still get its last words.
constexpr std::chrono::seconds kTimeForLastOutput{2};

std::atomic<std::chrono::steady_clock::time_point> end_of_patience{
    std::chrono::steady_clock::time_point::max()};

std::atomic<bool> has_given_up{false};

// The most that a write takes without waiting, once poll() has found room. The descriptor is shared
// with other programs, so it cannot be made non-blocking.
std::size_t piece_size(int fd) {
  constexpr std::size_t kTerminalPiece = 256;
  struct stat status {};
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) return SSIZE_MAX;
  return S_ISCHR(status.st_mode) ? kTerminalPiece : PIPE_BUF;
}

bool await_room(int fd) {
  // With many reports to write, only the first waits for a reader that has stalled.
  for (bool is_patient = !has_given_up;; is_patient = true) {
    pollfd room{fd, POLLOUT, 0};
    const int ready =
        poll_devices({&room, 1}, is_patient ? static_cast<int>(kSignalCheckInterval.count()) : 0);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    if (is_told_to_end()) {
      has_given_up = true;
      errno = EINTR;
      return false;
    }
  }
}

}  // namespace

void note_told_to_end() {
  end_of_patience =
      std::min(end_of_patience.load(), std::chrono::steady_clock::now() + kTimeForLastOutput);
}

bool is_told_to_end() {
  sigset_t pending;
  sigemptyset(&pending);
  sigpending(&pending);
  return std::chrono::steady_clock::now() >= end_of_patience.load() ||
         std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT},
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

bool write_unless_told_to_end(int fd, std::string_view bytes) {
  const std::size_t most = piece_size(fd);
  while (!bytes.empty()) {
    if (!await_room(fd)) return false;
    const ssize_t count = write(fd, bytes.data(), std::min(bytes.size(), most));
    if (count < 0 && errno != EAGAIN && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

}  // namespace corral
