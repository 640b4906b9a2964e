#include "base/remove_tree.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/shortage.h"

namespace corral {
namespace {

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

using FolderIdentity = std::pair<dev_t, ino_t>;

// A folder on the way down. The last of its entries is the one being removed.
struct Level {
  FolderIdentity identity;
  std::vector<FolderEntry> entries;
};

FolderIdentity identity_of(int folder) {
  struct stat status {};
  check(fstat(folder, &status), "examine a folder");
  return {status.st_dev, status.st_ino};
}

// False for a folder that must be emptied first. A mount point fails here, with EBUSY.
bool remove_entry(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno != EISDIR && errno != EPERM) throw_errno("remove", name);
  if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0) return true;
  if (errno != ENOTEMPTY && errno != EEXIST) throw_errno("remove", name);
  return false;
}

Fd unlock_and_enter(int folder, const std::string& name) {
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
      (status.st_mode & S_IRWXU) != S_IRWXU) {
    // If this fails and was needed, the next step says so.
    if (fchmodat(folder, name.c_str(), 0700, AT_SYMLINK_NOFOLLOW) < 0)
      throw_if_shortage("open", name);
  }
  return Fd(check(openat(folder, name.c_str(), kFolderFlags), "open", name));
}

Fd climb(int folder, const FolderIdentity& expected) {
  Fd parent(check(openat(folder, "..", kFolderFlags), "leave a folder"));
  if (identity_of(parent.get()) != expected) throw Error("a folder moved while it was removed");
  return parent;
}

}  // namespace

void remove_tree(int folder, const std::string& name) {
  Fd current = duplicate(folder);
  std::vector<Level> levels{{identity_of(folder), {{name}}}};
  while (!levels.front().entries.empty()) {
    if (levels.back().entries.empty()) {
      levels.pop_back();
      current = climb(current.get(), levels.back().identity);
      const std::string& emptied = levels.back().entries.back().name;
      check(unlinkat(current.get(), emptied.c_str(), AT_REMOVEDIR), "remove", emptied);
      levels.back().entries.pop_back();
    } else if (const std::string& next = levels.back().entries.back().name;
               remove_entry(current.get(), next)) {
      levels.back().entries.pop_back();
    } else {
      current = unlock_and_enter(current.get(), next);
      auto entries = list_folder(current.get());
      if (!entries) throw_errno("list", next);
      levels.push_back({identity_of(current.get()), std::move(*entries)});
    }
  }
}

}  // namespace corral
