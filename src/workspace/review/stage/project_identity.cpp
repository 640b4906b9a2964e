#include "workspace/review/stage/project_identity.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "workspace/entry.h"
#include "workspace/file_system.h"

namespace corral::workspace {

std::string identity_of_folder(const std::string& path) {
  const Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::uint64_t born = folder ? birth_time(folder.get()) : 0;
  return born == 0 ? "" : fmt::format("{}-{}", entry_in(folder.get(), "").inode, born);
}

bool is_other_folder(const std::string& path, const std::string& identity, std::uint64_t time) {
  const std::string now = identity_of_folder(path);
  if (now.empty() || now == identity) return false;
  const Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (identity.empty() && birth_time(folder.get()) < time) return false;
  if (!identity.empty() && !identity.starts_with(now.substr(0, now.find('-') + 1))) return true;
  // In a container, overlayfs makes a folder anew at the first write, with all its old files.
  return std::ranges::none_of(names_in(folder.get(), path), [&](const std::string& name) {
    return entry_in(folder.get(), name).changed < time;
  });
}

std::string find_folder_beside(const std::string& path, const std::string& identity) {
  const std::string parent = folder_of(path);
  const Fd around(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!around || identity.empty()) return "";
  for (const FolderEntry& entry : entries_of(around.get())) {
    if (entry.kind != FolderEntry::Kind::Folder) continue;
    if (std::string other = join_path(parent, entry.name); identity_of_folder(other) == identity)
      return other;
  }
  return "";
}

}  // namespace corral::workspace
