#include "plan/launch_spec.h"

#include <algorithm>

#include "base/path.h"

namespace corral::plan {

bool path_order(std::string_view left, std::string_view right) {
  const auto [one, other] = std::ranges::mismatch(left, right);
  if (other == right.end()) return false;
  if (one == left.end() || *one == '/') return true;
  return *other != '/' && *one < *other;
}

const Mount* mount_at(const std::vector<Mount>& mounts, std::string_view path) {
  for (; path.size() > 1; path = parent_of(path)) {
    const auto found = std::ranges::lower_bound(mounts, path, path_order, &Mount::path);
    if (found != mounts.end() && found->path == path) return &*found;
  }
  return nullptr;
}

void put_mount(LaunchSpec& spec, Mount mount) {
  const auto place = std::ranges::lower_bound(spec.mounts, mount.path, path_order, &Mount::path);
  if (place != spec.mounts.end() && place->path == mount.path) {
    *place = std::move(mount);
  } else {
    spec.mounts.insert(place, std::move(mount));
  }
}

std::vector<std::string> writable_grants(const LaunchSpec& spec) {
  std::vector<std::string> paths;
  for (const Mount& mount : spec.mounts) {
    if (mount.kind == Mount::Kind::Host && mount.writable) paths.push_back(mount.path);
  }
  return paths;
}

}  // namespace corral::plan
