#include "base/macos/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/folder_entry.h"
#include "base/path.h"

namespace corral {

const int kPathOnly = O_EVTONLY | O_NONBLOCK;

Fd adopt_descriptor(int number, bool nonblocking) {
  Fd fd(number);
  if (!fd) return fd;
  const int on = 1;
  fcntl(number, F_SETFD, FD_CLOEXEC);
  setsockopt(number, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
  set_nonblocking(number, nonblocking);
  return fd;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(pipe(ends.data()), "make a pipe");
  return {adopt_descriptor(ends[0]), adopt_descriptor(ends[1])};
}

Fd open_no_links(int folder, const std::string& path, int flags, mode_t mode) {
  if (!path.starts_with('/') && ("/" + path + "/").find("/../") != std::string::npos) {
    errno = EXDEV;
    return {};
  }
  const char* whole = path.empty() ? "." : path.c_str();
  const int plain = (flags & ~O_NOFOLLOW) | O_CLOEXEC;
  Fd file(openat(folder, whole, plain | O_NOFOLLOW_ANY, mode));
  if (file || errno != ELOOP || (flags & O_EVTONLY) == 0 || (flags & O_NOFOLLOW) == 0) return file;
  const Fd parent = open_no_links(folder, std::string(parent_of(path)), O_RDONLY | O_DIRECTORY);
  if (!parent) return {};
  return Fd(openat(parent.get(), std::string(name_of(path)).c_str(), plain | O_SYMLINK));
}

std::optional<std::vector<FolderEntry>> read_folder(const Fd& opened) {
  if (!opened) return std::nullopt;
  Fd copy(fcntl(opened.get(), F_DUPFD_CLOEXEC, 0));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(copy ? fdopendir(copy.get()) : nullptr,
                                                   closedir);
  if (!stream) return std::nullopt;
  const int folder = copy.release();
  std::vector<FolderEntry> entries;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) return errno == 0 ? std::optional(std::move(entries)) : std::nullopt;
    add_folder_entry(folder, entry->d_name, entry->d_type, entries);
  }
}

}  // namespace corral
