#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/ending.h"
#include "base/error.h"
#include "base/poll_devices.h"

namespace corral {

void Fd::reset(int number) {
  if (number_ >= 0) {
    const int saved = errno;
    close(number_);
    errno = saved;
  }
  number_ = number;
}

Fd duplicate(int fd) {
  return Fd(check(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "duplicate a descriptor"));
}

void set_nonblocking(int fd, bool nonblocking) {
  const int flags = check(fcntl(fd, F_GETFL), "read a descriptor's flags");
  check(fcntl(fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK),
        "set a descriptor's flags");
}

bool write_all(int fd, std::string_view bytes) {
  if (fd == STDERR_FILENO) return write_unless_told_to_end(fd, bytes);
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll_devices({&writable, 1}, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string text;
  // Not on the stack, where a file's secrets would stay behind.
  std::vector<char> buffer(4096);
  bool is_sized = false;
  while (text.size() <= limit) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) {
      text.append(buffer.data(), count);
      // A large file would be copied again each time that the text outgrew its room.
      struct stat status {};
      if (text.size() >= buffer.size() && !std::exchange(is_sized, true) &&
          fstat(fd, &status) == 0) {
        text.reserve(std::min(static_cast<std::size_t>(status.st_size), limit));
      }
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
  errno = EFBIG;
  return std::nullopt;
}

}  // namespace corral
