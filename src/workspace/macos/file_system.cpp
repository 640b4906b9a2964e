#include "workspace/file_system.h"

#include <copyfile.h>
#include <fcntl.h>
#include <sys/clonefile.h>
#include <unistd.h>

#include <tuple>

#include "base/error.h"
#include "base/fd.h"

namespace corral::workspace {

std::uint64_t birth_time(int file) {
  struct stat status {};
  if (fstat(file, &status) < 0 || status.st_birthtimespec.tv_sec <= 0) return 0;
  return static_cast<std::uint64_t>(status.st_birthtimespec.tv_sec) * 1'000'000'000 +
         status.st_birthtimespec.tv_nsec;
}

void clone_file(int source, int folder, const std::string& name) {
  // A clone takes its source's flags, and a locked one could be given no mode, nor be removed.
  struct stat status {};
  check(fstat(source, &status), "look at", name);
  const bool is_locked = (status.st_flags & (UF_IMMUTABLE | UF_APPEND)) != 0;
  if (!is_locked && fclonefileat(source, folder, name.c_str(), CLONE_NOOWNERCOPY) == 0) return;
  // Or it is on another volume, or on one that is not APFS.
  const Fd copy(check(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                      "create", name));
  check(fcopyfile(source, copy.get(), nullptr, COPYFILE_DATA | COPYFILE_DATA_SPARSE), "write",
        name);
}

void copy_attributes(int from, int to) {
  std::ignore = fcopyfile(from, to, nullptr, COPYFILE_ACL | COPYFILE_XATTR);
}

// The command has no copies of single files here.
void tell_folders_watchers(const std::string& /*path*/) {}

// sync() does not wait, and fsync() stops at the drive's cache.
void sync_file_system(int folder) {
  const int error = fsync_volume_np(folder, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
  if (error != 0) throw SystemError("write to the disk", error);
}

// Every stage here is a copy.
bool is_whiteout(int /*folder*/, const std::string& /*name*/) {
  return false;
}

bool is_opaque(int /*folder*/) {
  return false;
}

void make_opaque(int /*folder*/) {
  throw Error("this stage is an overlay, which only Linux can change");
}

void make_whiteout(int folder, const std::string& /*name*/) {
  make_opaque(folder);
}

}  // namespace corral::workspace
