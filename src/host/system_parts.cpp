#include "host/system_parts.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"

namespace corral::host {
namespace {

void add_parts_of(const std::string& folder, HostFacts& host) {
  const std::vector<std::string>& points = host.sudo.mount_points;
  if (!is_split(folder, points)) return;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    const std::string path = join_path(folder, entry.name);
    constexpr mode_t kOpenToAll = S_IROTH | S_IXOTH;
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0 || !S_ISDIR(status.st_mode) ||
        (status.st_mode & kOpenToAll) != kOpenToAll) {
      continue;
    }
    host.known.push_back({KnownPath::Role::System, {path, FileKind::Folder}});
    if (!is_fixed_part(path, points)) add_parts_of(path, host);
  }
}

}  // namespace

bool is_split(std::string_view folder, const std::vector<std::string>& mount_points) {
  return std::ranges::any_of(mount_points, [&](const std::string& point) {
    return point != folder && is_within(point, folder);
  });
}

// Programs are installed in /usr/local, and so is sudo itself.
bool is_fixed_part(std::string_view part, const std::vector<std::string>& mount_points) {
  return !is_within(part, "/usr/local") && std::ranges::count(mount_points, part) > 0;
}

void find_system_parts(HostFacts& host) {
  for (const char* top : {"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"}) {
    if (!read_link(top)) add_parts_of(top, host);
  }
}

}  // namespace corral::host
