#include "sandbox/private_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::sandbox {
namespace {

struct Entry {
  Fd made;
  int folder;
  std::string name;

  Entry(int top, std::string_view path)
      : made(parent_of(path).empty() ? Fd() : make_private_folder(top, parent_of(path))),
        folder(made ? made.get() : top),
        name(name_of(path)) {}
};

mode_t mode_of(int folder, const std::string& name) {
  struct stat status {};
  return fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode : 0;
}

void move_aside(int folder, const std::string& name) {
  // An empty file or folder is the mount point of an earlier run.
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return;
  if (S_ISDIR(status.st_mode) ? unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0
                              : status.st_size == 0 && unlinkat(folder, name.c_str(), 0) == 0) {
    return;
  }
  const std::string aside = "moved-aside-" + std::to_string(status.st_ino);
  if (renameat(folder, name.c_str(), folder, aside.c_str()) < 0 && errno != ENOENT) {
    throw_errno("move aside, in the private home,", name);
  }
}

Fd enter_folder(int parent, const std::string& name) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd folder(openat(parent, name.c_str(), kFlags));
  if (!folder) {
    if (errno != ENOENT) move_aside(parent, name);
    if (mkdirat(parent, name.c_str(), 0755) < 0 && errno != EEXIST) throw_errno("create", name);
    return Fd(check(openat(parent, name.c_str(), kFlags), "open", name));
  }
  struct stat status {};
  if (fstat(folder.get(), &status) == 0 && (status.st_mode & S_IXUSR) == 0) {
    fchmod(folder.get(), status.st_mode | S_IRWXU);
  }
  return folder;
}

bool make_empty_file(const Entry& entry) {
  return bool{
      Fd(openat(entry.folder, entry.name.c_str(), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644))};
}

void refresh_file(int home, const std::string& path, const std::string& text) {
  if (read_no_links(home, path, text.size()) == text) return;
  const Entry entry(home, path);
  if (S_ISDIR(mode_of(entry.folder, entry.name))) move_aside(entry.folder, entry.name);
  replace_file(entry.folder, entry.name, text, text.starts_with("#!") ? 0755 : 0644);
}

void remove_file(int home, const std::string& path) {
  // It is gone already if nothing is found even through links.
  if (faccessat(home, path.c_str(), F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0) return;
  const Entry entry(home, path);
  move_aside(entry.folder, entry.name);
}

// What the agent changes in its copy lasts until the user's own file changes. It is then kept
// beside the new copy.
void carry_file(int home, const std::string& path, const std::optional<std::string>& text) {
  constexpr std::size_t kMaxCarriedBytes = 128 << 20;
  const std::string memo = ".local/state/corral-carried.v1/" + path;
  const std::optional<std::string> last = read_no_links(home, memo, kMaxCarriedBytes);
  if (!text && !last) return;
  const std::optional<std::string> now = read_no_links(home, path, kMaxCarriedBytes);
  const bool has_content = now && !now->empty();
  if (text == last && has_content) return;
  if (has_content && now != last && now != text) refresh_file(home, path + ".replaced", *now);
  for (const std::string& target : {path, memo}) {
    if (text) {
      refresh_file(home, target, *text);
    } else {
      const Entry entry(home, target);
      unlinkat(entry.folder, entry.name.c_str(), 0);
    }
  }
}

}  // namespace

Fd make_private_folder(int top, std::string_view path) {
  Fd folder;
  for (const std::string_view name : split(path, '/')) {
    folder = enter_folder(folder ? folder.get() : top, std::string(name));
  }
  return folder ? std::move(folder) : enter_folder(top, ".");
}

Fd make_private_file(int top, std::string_view path) {
  const Entry entry(top, path);
  if (!make_empty_file(entry) && !S_ISREG(mode_of(entry.folder, entry.name))) {
    move_aside(entry.folder, entry.name);
    if (!make_empty_file(entry) && errno != EEXIST) {
      throw_errno("create", path);
    }
  }
  return Fd(check(openat(entry.folder, entry.name.c_str(), kPathOnly | O_NOFOLLOW | O_CLOEXEC),
                  "open", path));
}

void make_private_link(int top, std::string_view path, const std::string& target) {
  const Entry entry(top, path);
  if (symlinkat(target.c_str(), entry.folder, entry.name.c_str()) == 0) return;
  if (read_link(entry.name, entry.folder) == target) return;
  move_aside(entry.folder, entry.name);
  check(symlinkat(target.c_str(), entry.folder, entry.name.c_str()), "link", path);
}

void furnish_home(int home, const plan::LaunchSpec& spec) {
  for (const auto& [path, text] : spec.home_files.carried) carry_file(home, path, text);
  for (const auto& [path, text] : spec.home_files.fresh) {
    text ? refresh_file(home, path, *text) : remove_file(home, path);
  }
  for (const auto& [path, text] : spec.home_files.outdated) {
    if (read_no_links(home, path, text.size()) != text) continue;
    const Entry entry(home, path);
    unlinkat(entry.folder, entry.name.c_str(), 0);
  }
  for (const auto& [path, text] : spec.home_files.first) {
    // An empty one is the mount point of an earlier run.
    struct stat status {};
    const Fd old = open_no_links(home, path, kPathOnly);
    if (fstat(old.get(), &status) < 0 || status.st_size == 0) refresh_file(home, path, text);
  }
}

}  // namespace corral::sandbox
