// Preloaded into git and a few file tools by launcher.cpp. The kernel lets nobody remove or replace
// a file that has a mount on it, and git would stop halfway at such a file, or at a denied one.
// This carries those calls out in another way. It runs with the command's own rights, and is no
// lock.

// With it, the headers would define some of these symbols themselves.
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "plan/git_help.h"
#include "sandbox/linux/helpers/git/covered.h"
#include "sandbox/linux/helpers/git/denied.h"
#include "sandbox/linux/helpers/git/git_command.h"
#include "sandbox/linux/helpers/git/stash.h"
#include "sandbox/linux/helpers/git/worktrees.h"
#include "sandbox/linux/helpers/replaces.h"

namespace corral::sandbox::help {
namespace {

bool is_git = false;

// git removes a file just before it writes the next version. Were the cover taken off for that, the
// host would have the new version before it is judged.
std::vector<std::string>& removed() {
  static auto& paths = *new std::vector<std::string>();  // needed until the exit
  return paths;
}

// The function that this library's replaces. It may be another library's, as under sudo or
// fakeroot.
template <typename Function>
Function* next_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int answer(int code) {
  if (code != 0) errno = code;
  return code == 0 ? 0 : -1;
}

bool is_in_work_tree(const char* path) {
  return is_git && path[0] != '/' && std::strstr(path, ".git/") != path;
}

bool is_removed(const char* path) {
  return std::ranges::count(removed(), path) > 0;
}

// Those at `path` or under it, or with no path all.
void finish_removals(const char* path) {
  std::erase_if(removed(), [&](const std::string& it) {
    if (path != nullptr && it != path && !it.starts_with(std::string(path) + "/")) return false;
    if (const int code = remove_cover(AT_FDCWD, it.c_str(), false); code != 0) {
      std::fprintf(stderr, "corral: cannot remove %s: %s\n", it.c_str(), std::strerror(code));
    }
    return true;
  });
}

// Where it is found on PATH, git's own helpers get the library only by this variable.
void keep_library_from_children() {
  const char* preload = std::getenv("LD_PRELOAD");
  const std::size_t length = std::strlen(plan::kHelpLibrary);
  if (preload == nullptr || std::strncmp(preload, plan::kHelpLibrary, length) != 0 ||
      (is_git && faccessat(AT_FDCWD, plan::kHelpPathFolder, F_OK, 0) == 0)) {
    return;
  }
  preload[length] == '\0' ? unsetenv("LD_PRELOAD") : setenv("LD_PRELOAD", preload + length + 1, 1);
}

// glibc gives a constructor the arguments of main().
[[gnu::constructor]] void begin(int count, char** words) {
  is_git = std::strncmp(program_invocation_short_name, "git", 3) == 0;
  keep_library_from_children();
  if (is_git) note_git_arguments({words, static_cast<std::size_t>(count)});
  const std::string_view name = program_invocation_short_name;
  // A find with a test may leave the rest, and must then not be told that a covered entry has gone.
  const bool finds_all = name == "find" && count == 3 && std::strcmp(words[2], "-delete") == 0;
  if (name == "rm" || finds_all) {
    note_rm_arguments({words, static_cast<std::size_t>(count)});
  }
  watch_stash();
}

[[gnu::destructor]] void end() {
  finish_removals(nullptr);
  report_unchanged_files();
}

int describe(const char* path, struct stat* status) {
  if (is_git && is_lock_of_unseen_work_tree(path)) return fstatat(AT_FDCWD, ".", status, 0);
  if (!is_in_work_tree(path)) return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
  if (is_removed(path)) return answer(ENOENT);
  if (has_denied_files() && is_denied(path) && !shows_masked_edit(path)) {
    return describe_denied(path, status);
  }
  if (fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW) < 0) return -1;
  const std::string copy = S_ISLNK(status->st_mode) ? copy_behind_link(path) : "";
  if (!copy.empty()) fstatat(AT_FDCWD, copy.c_str(), status, AT_SYMLINK_NOFOLLOW);
  restore_identity(*status);
  return 0;
}

int open_file(const char* path, int flags, mode_t mode) {
  if (!is_in_work_tree(path)) return openat(AT_FDCWD, path, flags, mode);
  if (has_denied_files() && is_denied(path) &&
      ((flags & O_CREAT) != 0 || !shows_masked_edit(path))) {
    return open_denied(path, flags, mode);
  }
  if (!is_removed(path)) {
    // git follows no link to a .gitignore or .gitattributes.
    const std::string copy = (flags & O_NOFOLLOW) != 0 ? copy_behind_link(path) : "";
    return openat(AT_FDCWD, copy.empty() ? path : copy.c_str(), flags, mode);
  }
  if ((flags & O_CREAT) == 0) return answer(ENOENT);
  std::erase(removed(), path);
  const mode_t mask = umask(0);
  umask(mask);
  std::ignore = fchmodat(AT_FDCWD, path, (mode & ~mask) | S_IWUSR, 0);
  return openat(AT_FDCWD, path, (flags & ~O_EXCL) | O_TRUNC, mode);
}

int remove_entry(int folder, const char* path, int flags) {
  const bool is_gits = folder == AT_FDCWD && is_in_work_tree(path);
  const bool is_folder = (flags & AT_REMOVEDIR) != 0;
  if (is_gits && is_folder) finish_removals(path);
  if (is_gits && is_removed(path)) return answer(ENOENT);
  if (is_gits && has_denied_files() && is_denied(path)) {
    pretend_to_remove(path);
    return 0;
  }
  if (!is_folder) note_removal_of_link(folder, path);
  if (is_git) note_removal_of_lock(path);
  static const auto kUnlink = next_function<int(int, const char*, int)>("unlinkat");
  if (kUnlink(folder, path, flags) == 0) return 0;
  const int code = errno;
  // git cannot see what keeps it there.
  if (is_gits && is_folder && holds_denied(folder, path)) return 0;
  if (code != EBUSY) return answer(code);
  if (goes_with_git_folder(folder, path)) return 0;
  if (!is_git && holds_denied(folder, path)) {
    std::fputs("corral: a denied or masked file cannot be removed, nor can a folder around it\n",
               stderr);
    return answer(EBUSY);
  }
  if (!is_gits || is_folder || faccessat(AT_FDCWD, path, W_OK, 0) < 0) {
    return answer(remove_cover(folder, path, is_folder));
  }
  removed().emplace_back(path);
  return 0;
}

// A name for it that another process can use.
std::string seen_from(int folder, const char* path) {
  if (folder == AT_FDCWD || path[0] == '/') return path;
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(folder) + "/" + path;
}

int rename_entry(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  static const auto kRename =
      next_function<int(int, const char*, int, const char*, unsigned)>("renameat2");
  if (flags == 0) note_removal_of_link(to_folder, to);
  return kRename(from_folder, from, to_folder, to, flags);
}

int move(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  if (is_git) finish_removals(from);
  if (rename_entry(from_folder, from, to_folder, to, flags) == 0) return 0;
  const int code = errno;
  if ((code != EBUSY && code != EXDEV) || (flags & RENAME_EXCHANGE) != 0) return -1;
  if (!is_mount_point(from_folder, from) && is_mount_point(to_folder, to)) {
    if (is_git) std::erase(removed(), to);
    if (move_into_cover(from_folder, from, to_folder, to)) return 0;
    if (code == EBUSY && remove_cover(to_folder, to, false) == 0) {
      return rename_entry(from_folder, from, to_folder, to, flags);
    }
  }
  // mv copies and removes what it is told that it cannot rename, but it would take a .git apart.
  const std::string source = from;
  const bool is_dot_git = ("/" + source + "/").find("/.git/") != std::string::npos;
  const bool can_go = code == EXDEV || (is_mount_point(from_folder, from) && !is_dot_git &&
                                        faccessat(from_folder, from, W_OK, 0) == 0);
  if (can_go && holds_denied(from_folder, from)) {
    std::fputs("corral: a denied or masked file cannot be moved, nor can a folder around it\n",
               stderr);
    return answer(EBUSY);
  }
  const bool is_mv = std::strcmp(program_invocation_short_name, "mv") == 0;
  if (is_mv || !can_go) return answer(can_go ? EXDEV : code);
  // Across file systems a program expects to be told so.
  if (!is_git && code == EXDEV) return answer(EXDEV);
  finish_removals(to);
  const int output =
      output_of("mv", {"mv", "-T", "--", seen_from(from_folder, from), seen_from(to_folder, to)});
  return output < 0 ? answer(code) : close(output);
}

dirent* next_entry(DIR* folder) {
  static const auto kReal = next_function<dirent*(DIR*)>("readdir64");
  const auto is_passed_over = [&](std::string_view name) {
    // The first is a file of the guard's, on its way to another's place.
    return (name.starts_with(".corral-") && name.ends_with(".sample")) ||
           (has_denied_files() && is_denied_entry(dirfd(folder), name.data()));
  };
  const int code = errno;
  dirent* entry = kReal(folder);
  while (is_git && entry != nullptr && is_passed_over(entry->d_name)) {
    errno = code;
    entry = kReal(folder);
  }
  if (entry != nullptr) errno = code;
  return entry;
}

mode_t mode_after(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

}  // namespace

// NOLINTBEGIN(cert-dcl50-cpp): open() has variable arguments
#define CORRAL_REPLACES_OPEN(name)                                 \
  CORRAL_REPLACES(int, name, (const char* path, int flags, ...)) { \
    va_list rest;                                                  \
    va_start(rest, flags);                                         \
    const mode_t mode = mode_after(flags, rest);                   \
    va_end(rest);                                                  \
    return open_file(path, flags, mode);                           \
  }
CORRAL_REPLACES_OPEN(open)
CORRAL_REPLACES_OPEN(open64)
// NOLINTEND(cert-dcl50-cpp)

CORRAL_REPLACES(int, __open_2, (const char* path, int flags)) {
  return open_file(path, flags, 0);
}
CORRAL_REPLACES(int, __open64_2, (const char* path, int flags)) {
  return open_file(path, flags, 0);
}
CORRAL_REPLACES(int, lstat, (const char* path, struct stat* status)) {
  return describe(path, status);
}
CORRAL_REPLACES(int, lstat64, (const char* path, struct stat* status)) {
  return describe(path, status);
}
// As a git calls it that was built before glibc 2.33.
CORRAL_REPLACES(int, __lxstat, (int /*version*/, const char* path, struct stat* status)) {
  return describe(path, status);
}
CORRAL_REPLACES(int, __lxstat64, (int /*version*/, const char* path, struct stat* status)) {
  return describe(path, status);
}
CORRAL_REPLACES(dirent*, readdir, (DIR * folder)) {
  return next_entry(folder);
}
CORRAL_REPLACES(dirent*, readdir64, (DIR * folder)) {
  return next_entry(folder);
}
CORRAL_REPLACES(int, unlink, (const char* path)) {
  return remove_entry(AT_FDCWD, path, 0);
}
CORRAL_REPLACES(int, rmdir, (const char* path)) {
  return remove_entry(AT_FDCWD, path, AT_REMOVEDIR);
}
CORRAL_REPLACES(int, unlinkat, (int folder, const char* path, int flags)) {
  return remove_entry(folder, path, flags);
}
CORRAL_REPLACES(int, rename, (const char* from, const char* to)) {
  return move(AT_FDCWD, from, AT_FDCWD, to, 0);
}
CORRAL_REPLACES(int, renameat, (int from_folder, const char* from, int to_folder, const char* to)) {
  return move(from_folder, from, to_folder, to, 0);
}
CORRAL_REPLACES(int, renameat2,
                (int from_folder, const char* from, int to_folder, const char* to,
                 unsigned flags)) {
  return move(from_folder, from, to_folder, to, flags);
}

CORRAL_REPLACES(ssize_t, readlink, (const char* path, char* text, std::size_t size)) {
  const std::string copy = is_in_work_tree(path) ? copy_behind_link(path) : "";
  const ssize_t length = readlinkat(AT_FDCWD, copy.empty() ? path : copy.c_str(), text, size);
  // perl finds its own path so, and writes it into scripts.
  const std::string_view found(text, std::max<ssize_t>(length, 0));
  const std::string start = std::string(plan::kHelpFolder) + "/";
  if (is_git || std::strcmp(path, "/proc/self/exe") != 0 || !found.starts_with(start))
    return length;
  char* const end =
      std::replace_copy(text + start.size(), text + length, text, plan::kHelpSeparator, '/');
  return end - text;
}

CORRAL_REPLACES(int, mkdir, (const char* path, mode_t mode)) {
  finish_removals(path);
  return is_in_work_tree(path) && has_denied_files() && is_denied(path)
             ? 0
             : mkdirat(AT_FDCWD, path, mode);
}

CORRAL_REPLACES(int, symlink, (const char* target, const char* path)) {
  finish_removals(path);
  return symlinkat(target, AT_FDCWD, path);
}

// A hook, or another git, must find the files gone.
CORRAL_REPLACES(pid_t, fork, ()) {
  static const auto kReal = next_function<pid_t()>("fork");
  finish_removals(nullptr);
  return kReal();
}

}  // namespace corral::sandbox::help
