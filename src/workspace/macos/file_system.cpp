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
  if (fclonefileat(source, folder, name.c_str(), CLONE_NOOWNERCOPY) == 0) return;
  // Another volume, or one that is not APFS.
  const Fd copy(check(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                      "create", name));
  check(fcopyfile(source, copy.get(), nullptr, COPYFILE_DATA | COPYFILE_DATA_SPARSE), "write",
        name);
}

void copy_attributes(int from, int to) {
  std::ignore = fcopyfile(from, to, nullptr, COPYFILE_ACL | COPYFILE_XATTR);
}

void sync_file_system(int folder) {
  sync();
  if (fcntl(folder, F_FULLFSYNC) < 0) check(fsync(folder), "write to the disk");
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
