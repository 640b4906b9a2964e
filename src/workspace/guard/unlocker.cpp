#include "workspace/guard/unlocker.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "workspace/guard/file_state.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

// The folder above a root is not the command's to change, and may be closed to listing.
bool set_folder_mode(const std::string& path, mode_t mode, bool is_root) {
  const auto set = [mode](int folder, const std::string& name) {
    clear_lock_flags(folder, name);
    return fchmodat(folder, name.c_str(), mode, AT_SYMLINK_NOFOLLOW) == 0;
  };
  if (is_root) return set(AT_FDCWD, path);
  const FilePlace place(path);
  return set(place.folder.get(), place.name);
}

}  // namespace

Unlocker::~Unlocker() {
  for (; !unlocked_.empty(); unlocked_.pop_back()) {
    const auto& [path, mode] = unlocked_.back();
    set_folder_mode(path, mode, scope_.plan().roots.contains(path));
  }
}

void Unlocker::unlock(const std::string& folder, mode_t wanted) {
  const std::lock_guard lock(mutex_);
  for (std::size_t end = 0; end < folder.size();) {
    end = std::min(folder.find('/', end + 1), folder.size());
    const std::string path = folder.substr(0, end);
    const mode_t needed = S_IRUSR | S_IXUSR | (end == folder.size() ? wanted : 0);
    struct stat status {};
    if (scope_.area(path) != plan::GuardSpec::Area::Open || lstat(path.c_str(), &status) < 0 ||
        !S_ISDIR(status.st_mode) || (status.st_mode & needed) == needed) {
      continue;
    }
    const mode_t mode = status.st_mode & 07777;
    if (set_folder_mode(path, mode | needed, scope_.plan().roots.contains(path))) {
      unlocked_.emplace_back(path, mode);
    }
  }
}

}  // namespace corral::workspace
