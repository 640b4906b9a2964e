#include "workspace/file_system.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <tuple>

#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/open_files.h"
#include "base/text.h"

namespace corral::workspace {
namespace {

constexpr const char* kOpaqueAttribute = "user.overlay.opaque";
constexpr off_t kStatBlockBytes = 512;

// The first call clones or copies within a file system, and the second goes on where it stopped.
void copy_range(int source, int copy, off_t start, off_t end, const std::string& name) {
  for (const int file : {source, copy}) check(lseek(file, start, SEEK_SET), "write", name);
  while (start < end) {
    const auto left = static_cast<std::size_t>(end - start);
    ssize_t count = copy_file_range(source, nullptr, copy, nullptr, left, 0);
    if (count <= 0) count = check(sendfile(copy, source, nullptr, left), "write", name);
    if (count == 0) return;
    start += count;
  }
}

}  // namespace

std::uint64_t birth_time(int file) {
  struct statx status {};
  if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
      (status.stx_mask & STATX_BTIME) == 0) {
    return 0;
  }
  return static_cast<std::uint64_t>(status.stx_btime.tv_sec) * 1'000'000'000 +
         status.stx_btime.tv_nsec;
}

void clone_file(int source, int folder, const std::string& name) {
  const Fd copy(check(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                      "create", name));
  struct stat status {};
  check(fstat(source, &status), "look at", name);
  if (status.st_blocks * kStatBlockBytes >= status.st_size) {
    return copy_range(source, copy.get(), 0, status.st_size, name);
  }
  for (off_t start = 0; (start = lseek(source, start, SEEK_DATA)) >= 0;) {
    const off_t end = check(lseek(source, start, SEEK_HOLE), "read", name);
    copy_range(source, copy.get(), start, end, name);
    start = end;
  }
  if (errno != ENXIO) throw_errno("read", name);  // ENXIO: no data is left
  check(ftruncate(copy.get(), status.st_size), "write", name);
}

void copy_attributes(int from, int to) {
  if (flistxattr(from, nullptr, 0) <= 0) return;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t listed = flistxattr(from, names.data(), names.size());
  names.resize(listed < 0 ? 0 : listed);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view entry : split(names, '\0')) {
    if (!entry.starts_with("user.") && entry != "system.posix_acl_access") continue;
    const std::string name(entry);
    const ssize_t size = fgetxattr(from, name.c_str(), value.data(), value.size());
    if (size >= 0) std::ignore = fsetxattr(to, name.c_str(), value.data(), size, 0);
  }
}

// A file's time of change must stay, or a git at work on the host would take the file for edited.
// Only a folder has a default access list, so removing a file's succeeds and changes nothing.
void tell_folders_watchers(const std::string& path) {
  const Fd file = open_no_links(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) return;
  if (S_ISREG(status.st_mode)) {
    removexattr(path_of_descriptor(file.get()).c_str(), "system.posix_acl_default");
  } else if (S_ISLNK(status.st_mode)) {
    std::ignore = fchownat(file.get(), "", status.st_uid, static_cast<gid_t>(-1), AT_EMPTY_PATH);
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

}  // namespace corral::workspace
