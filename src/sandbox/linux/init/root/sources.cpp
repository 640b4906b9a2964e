#include "sandbox/linux/init/root/sources.h"

#include "base/error.h"
#include "base/files.h"
#include "host/linux/id_map.h"
#include "sandbox/linux/init/root/mount_api.h"

namespace corral::sandbox {
namespace {

Fd open_source(const plan::Mount& mount, const plan::Identity& identity) {
  // The plan's paths hold no link, so one that appears now was put there since.
  const std::string& path = plan::source_path(mount);
  const Fd file = open_no_links(AT_FDCWD, path, O_PATH);
  if (!file) throw_errno("open", path);
  Fd tree = clone_for(mount, file.get());
  if (mount.map_owner && identity.mode == plan::Identity::Mode::Mapped &&
      !host::map_owner(tree.get())) {
    throw_errno("map the owner of", path);
  }
  return tree;
}

}  // namespace

Fd clone_for(const plan::Mount& mount, int file) {
  Fd tree = clone_tree(file, "", mount.path);
  // A read-only home is sealed once it is furnished.
  const bool is_writable = mount.writable || mount.kind == plan::Mount::Kind::Home;
  restrict_tree(tree.get(),
                MOUNT_ATTR_NOSUID | (is_writable ? 0 : MOUNT_ATTR_RDONLY) |
                    (mount.kind == plan::Mount::Kind::Device ? 0 : MOUNT_ATTR_NODEV),
                mount.path);
  return tree;
}

std::vector<Fd> open_sources(const plan::LaunchSpec& spec) {
  std::vector<Fd> sources;
  for (const plan::Mount& mount : spec.mounts) {
    const bool is_from_host =
        mount.kind <= plan::Mount::Kind::Home && plan::staged_source(spec, mount) == nullptr;
    sources.push_back(is_from_host ? open_source(mount, spec.identity) : Fd());
  }
  for (const plan::StagedFolder& folder : spec.staged) {
    if (folder.overlay.empty()) continue;
    // A fork lies on its snapshot, and not on the host's folder.
    const std::string lower = read_link(folder.overlay + "/base").value_or(folder.path);
    sources.push_back(open_source({.path = lower, .map_owner = true}, spec.identity));
    sources.push_back(
        open_source({.path = folder.overlay, .writable = true, .map_owner = true}, spec.identity));
  }
  return sources;
}

}  // namespace corral::sandbox
