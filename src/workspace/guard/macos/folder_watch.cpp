// kqueue needs a descriptor for every folder, so on macOS the watcher polls.

#include "workspace/guard/folder_watch.h"

namespace corral::workspace {

FolderWatch::FolderWatch() = default;
FolderWatch::~FolderWatch() = default;

std::optional<std::size_t> FolderWatch::add(int /*folder*/, bool /*closely*/) {
  return std::nullopt;
}

bool FolderWatch::take(std::vector<Change>& /*changes*/) {
  return true;
}

}  // namespace corral::workspace
