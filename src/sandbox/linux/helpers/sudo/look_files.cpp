// Preloaded by sudo. The kernel cannot copy a file of the host's root up into the layer, as its
// owner has no id here. So when a change to one fails, this puts the user's own copy in its place,
// and tries again.

// With it, the headers would define some of these symbols themselves.
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "sandbox/linux/helpers/replaces.h"

namespace corral::sandbox::look {
namespace {

using PathText = std::array<char, PATH_MAX>;
constexpr mode_t kOwnerUse = S_IRUSR | S_IWUSR;

template <typename... Arguments>
int raw(long number, Arguments... arguments) {
  return static_cast<int>(syscall(number, arguments...));
}

// The file that a call names, by a path without links.
struct Target {
  PathText path{};
  struct stat status {};

  bool find_in_overlay(int folder, const char* name, bool follows) {
    const int file = raw(SYS_openat, folder, name, O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
    if (file < 0) return false;
    std::array<char, 32> handle{};
    std::snprintf(handle.data(), handle.size(), "/proc/self/fd/%d", file);
    struct statfs system {};
    const bool found = fstatfs(file, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
                       fstat(file, &status) == 0 &&
                       readlink(handle.data(), path.data(), path.size() - 1) > 0;
    close(file);
    return found;
  }

  [[nodiscard]] bool is_own() const { return status.st_uid == static_cast<uid_t>(raw(SYS_getuid)); }
  void set_mode(mode_t mode) const { raw(SYS_fchmodat, AT_FDCWD, path.data(), mode); }
};

bool copy_content(const Target& target, const char* draft) {
  if (S_ISLNK(target.status.st_mode)) {
    PathText text{};
    return readlink(target.path.data(), text.data(), text.size() - 1) > 0 &&
           symlink(text.data(), draft) == 0;
  }
  if (!S_ISREG(target.status.st_mode)) return false;
  const int from = raw(SYS_openat, AT_FDCWD, target.path.data(), O_RDONLY | O_CLOEXEC);
  if (from < 0) return false;
  const int to = raw(SYS_openat, AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  ssize_t sent = 1;
  while (sent > 0) sent = sendfile(to, from, nullptr, INT_MAX);
  raw(SYS_fchmod, to, target.status.st_mode & ACCESSPERMS);
  close(from);
  close(to);
  return sent == 0;
}

bool take_over(const Target& target) {
  PathText draft{};
  const int folder_length =
      static_cast<int>(std::strrchr(target.path.data(), '/') - target.path.data());
  std::snprintf(draft.data(), draft.size(), "%.*s/.sudo-%d", folder_length, target.path.data(),
                gettid());
  const std::array times{target.status.st_atim, target.status.st_mtim};
  const bool is_done =
      copy_content(target, draft.data()) &&
      raw(SYS_utimensat, AT_FDCWD, draft.data(), times.data(), AT_SYMLINK_NOFOLLOW) == 0 &&
      raw(SYS_renameat2, AT_FDCWD, draft.data(), AT_FDCWD, target.path.data(), 0) == 0;
  if (!is_done) unlink(draft.data());
  return is_done;
}

bool was_refused() {
  return errno == EACCES || errno == EPERM || errno == EOVERFLOW;
}

// `call` changes the file `name`, and gives a negative number if it fails.
template <typename Call>
int as_owner(int folder, const char* name, bool follows, Call call) {
  const int result = call();
  if (result >= 0 || !was_refused()) return result;
  const int reason = errno;
  Target target;
  if (target.find_in_overlay(folder, name, follows) && !target.is_own() && take_over(target)) {
    return call();
  }
  errno = reason;
  return result;
}

// Root writes to a file whatever its mode.
template <typename Open>
int open_to_write(int folder, const char* name, Open open) {
  int result = as_owner(folder, name, true, open);
  if (result >= 0 || errno != EACCES) return result;
  Target target;
  if (target.find_in_overlay(folder, name, true) && S_ISREG(target.status.st_mode)) {
    target.set_mode(target.status.st_mode | kOwnerUse);
    result = open();
    target.set_mode(target.status.st_mode);
  }
  errno = EACCES;
  return result;
}

int open_file(int folder, const char* name, int flags, mode_t mode) {
  const auto open = [&] { return raw(SYS_openat, folder, name, flags, mode); };
  return (flags & O_ACCMODE) == O_RDONLY ? open() : open_to_write(folder, name, open);
}

FILE* open_stream(const char* name, const char* mode) {
  const auto next =
      reinterpret_cast<FILE* (*)(const char*, const char*)>(dlsym(RTLD_NEXT, "fopen"));
  if (std::strpbrk(mode, "wa+") == nullptr) return next(name, mode);
  FILE* stream = nullptr;
  open_to_write(AT_FDCWD, name, [&] {
    stream = next(name, mode);
    return stream == nullptr ? -1 : 0;
  });
  return stream;
}

// Set-id bits mean nothing on these mounts, and a launch by root refuses them.
mode_t without_set_id(mode_t mode) {
  return mode & ~(S_ISUID | S_ISGID);
}

int change_mode(int folder, const char* name, mode_t mode, int flags) {
  struct stat status {};
  if (fstatat(folder, name, &status, flags) < 0) return -1;
  if (S_ISLNK(status.st_mode)) {
    errno = EOPNOTSUPP;
    return -1;
  }
  if (S_ISDIR(status.st_mode)) mode |= S_IRWXU;  // root could still work in it
  return as_owner(folder, name, true,
                  [&] { return raw(SYS_fchmodat, folder, name, without_set_id(mode)); });
}

int link_file(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return as_owner(from_folder, from, (flags & AT_SYMLINK_FOLLOW) != 0,
                  [&] { return raw(SYS_linkat, from_folder, from, to_folder, to, flags); });
}

int move_file(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  const int result = as_owner(from_folder, from, false, [&] {
    return raw(SYS_renameat2, from_folder, from, to_folder, to, flags);
  });
  // Where the gateway intercepts TLS, the run's own bundle is mounted there, and it has to stay.
  const bool is_bundle =
      result < 0 && errno == EBUSY && std::strcmp(basename(to), "ca-certificates.crt") == 0;
  return is_bundle ? unlinkat(from_folder, from, 0) : result;
}

}  // namespace

CORRAL_REPLACES(int, open, (const char* name, int flags, mode_t mode)) {
  return open_file(AT_FDCWD, name, flags, mode);
}
CORRAL_REPLACES(int, open64, (const char* name, int flags, mode_t mode)) {
  return open_file(AT_FDCWD, name, flags, mode);
}
CORRAL_REPLACES(int, openat, (int folder, const char* name, int flags, mode_t mode)) {
  return open_file(folder, name, flags, mode);
}
CORRAL_REPLACES(int, openat64, (int folder, const char* name, int flags, mode_t mode)) {
  return open_file(folder, name, flags, mode);
}
CORRAL_REPLACES(FILE*, fopen, (const char* name, const char* mode)) {
  return open_stream(name, mode);
}
CORRAL_REPLACES(FILE*, fopen64, (const char* name, const char* mode)) {
  return open_stream(name, mode);
}

CORRAL_REPLACES(int, chmod, (const char* name, mode_t mode)) {
  return change_mode(AT_FDCWD, name, mode, 0);
}
CORRAL_REPLACES(int, fchmodat, (int folder, const char* name, mode_t mode, int flags)) {
  return change_mode(folder, name, mode, flags);
}
CORRAL_REPLACES(int, fchmod, (int file, mode_t mode)) {
  return raw(SYS_fchmod, file, without_set_id(mode));
}

CORRAL_REPLACES(int, link, (const char* from, const char* to)) {
  return link_file(AT_FDCWD, from, AT_FDCWD, to, 0);
}
CORRAL_REPLACES(int, linkat,
                (int from_folder, const char* from, int to_folder, const char* to, int flags)) {
  return link_file(from_folder, from, to_folder, to, flags);
}
CORRAL_REPLACES(int, rename, (const char* from, const char* to)) {
  return move_file(AT_FDCWD, from, AT_FDCWD, to, 0);
}
CORRAL_REPLACES(int, renameat, (int from_folder, const char* from, int to_folder, const char* to)) {
  return move_file(from_folder, from, to_folder, to, 0);
}
CORRAL_REPLACES(int, renameat2,
                (int from_folder, const char* from, int to_folder, const char* to,
                 unsigned flags)) {
  return move_file(from_folder, from, to_folder, to, flags);
}

}  // namespace corral::sandbox::look
