#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/ending.h"
#include "base/error.h"
#include "base/poll_devices.h"
#include "base/shortage.h"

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

void write_insistently(int fd, std::string_view bytes) {
  while (!write_all(fd, bytes) && may_try_again()) continue;
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  constexpr std::size_t kFirstRead = 4096;
  // Not on the stack, where a file's secrets would stay behind.
  std::string text(kFirstRead, '\0');
  std::size_t size = 0;
  while (size <= limit) {
    if (size == text.size()) {
      // A large file is read in one call, and is not copied each time that it outgrows its room.
      struct stat status {};
      const std::size_t whole =
          fstat(fd, &status) == 0 ? std::min(static_cast<std::size_t>(status.st_size), limit) : 0;
      text.resize(whole >= size ? whole + 1 : 2 * size);
    }
    const ssize_t count = read(fd, text.data() + size, text.size() - size);
    if (count == 0) {
      text.resize(size);
      if (size < kFirstRead) text.shrink_to_fit();
      return text;
    }
    if (count > 0) {
      size += count;
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
  errno = EFBIG;
  return std::nullopt;
}

}  // namespace corral
