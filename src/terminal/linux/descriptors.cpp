#include "terminal/descriptors.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include "base/open_files.h"

namespace corral::terminal {
namespace {

const char* harmless_device_path(const struct stat& status) {
  if (!S_ISCHR(status.st_mode) || major(status.st_rdev) != MEM_MAJOR) return nullptr;
  switch (minor(status.st_rdev)) {
    case 3:
      return "/dev/null";
    case 5:
      return "/dev/zero";
    case 7:
      return "/dev/full";
    case 8:
      return "/dev/random";
    case 9:
      return "/dev/urandom";
    default:
      return nullptr;
  }
}

}  // namespace

bool is_anonymous_pipe(int fd) {
  struct statfs filesystem {};
  return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PIPEFS_MAGIC;
}

bool is_harmless_device(const struct stat& status) {
  return harmless_device_path(status) != nullptr;
}

// A read-only mount, attached nowhere, refuses chmod and chown but lets a device be written.
Fd reopen_unchangeable(int device) {
  struct stat status {};
  if (fstat(device, &status) < 0 || !is_harmless_device(status)) return {};
  const Fd mount(static_cast<int>(syscall(SYS_open_tree, AT_FDCWD, harmless_device_path(status),
                                          OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)));
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  if (!mount || syscall(SYS_mount_setattr, mount.get(), "", AT_EMPTY_PATH, &read_only,
                        sizeof read_only) < 0) {
    return {};
  }
  const std::string path = path_of_descriptor(mount.get());
  return Fd(open(path.c_str(), (fcntl(device, F_GETFL) & O_ACCMODE) | O_CLOEXEC));
}

Fd open_pty_peer(int master) {
  return Fd(ioctl(master, TIOCGPTPEER, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

// A waiting reader holds the terminal's read lock, and without it even an empty read fails.
bool has_waiting_reader(int terminal) {
  char unused = 0;
  return read(terminal, &unused, 0) < 0 && errno == EAGAIN;
}

}  // namespace corral::terminal
