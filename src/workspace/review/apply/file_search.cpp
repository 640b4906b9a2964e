#include "workspace/review/apply/file_search.h"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>

#include "base/files.h"
#include "base/parallel_walk.h"

namespace corral::workspace {

std::vector<std::string> search_files(int top, std::size_t most, const FileTest& is_wanted) {
  std::mutex mutex;
  std::vector<std::string> found;
  walk_in_parallel({""}, [&](const std::string& path) {
    std::vector<std::string> folders;
    const Fd folder = open_no_links(top, path, O_RDONLY | O_DIRECTORY);
    // Opening "." in it shows that it can be searched too.
    for (const FolderEntry& entry : entries_of(folder.get())) {
      std::string inner = join_path(path, entry.name);
      if (entry.name == ".git" || entry.kind == FolderEntry::Kind::Link) continue;
      if (entry.kind == FolderEntry::Kind::Folder) {
        folders.push_back(std::move(inner));
      } else if (const TreeEntry file = entry_in(folder.get(), entry.name);
                 file.is_file() && is_wanted(inner, file)) {
        const std::lock_guard lock(mutex);
        if (found.size() < most) found.push_back(std::move(inner));
      }
    }
    const std::lock_guard lock(mutex);
    return found.size() < most ? folders : std::vector<std::string>();
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace corral::workspace
