#include "workspace/file_system.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

namespace corral {
namespace {

constexpr const char* kOpaqueAttribute = "user.overlay.opaque";
constexpr std::size_t kCopyStride = 1 << 30;

}  // namespace

void clone_file(int source, int folder, const std::string& name) {
  const Fd copy(check(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                      "create", name));
  // The first clones or copies within a file system, and the second goes on from where it stopped.
  while (copy_file_range(source, nullptr, copy.get(), nullptr, kCopyStride, 0) > 0) {
  }
  while (check(sendfile(copy.get(), source, nullptr, kCopyStride), "write", name) > 0) {
  }
}

void sync_file_system(int folder) {
  check(syncfs(folder), "write to the disk");
}

bool is_whiteout(int folder, const std::string& name) {
  struct stat status {};
  return fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

bool is_opaque(int folder) {
  char value = 0;
  return fgetxattr(folder, kOpaqueAttribute, &value, 1) == 1 && value == 'y';
}

void make_opaque(int folder) {
  check(fsetxattr(folder, kOpaqueAttribute, "y", 1, 0), "mark a staged folder");
}

void make_whiteout(int folder, const std::string& name) {
  check(mknodat(folder, name.c_str(), S_IFCHR, 0), "hide", name);
}

}  // namespace corral
