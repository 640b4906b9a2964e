#include "sandbox/linux/init/root/system_overlays.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/open_files.h"
#include "host/kernel_tables.h"
#include "host/linux/id_map.h"
#include "host/system_parts.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/linux/init/root/overlay.h"

namespace corral::sandbox {
namespace {

Fd find_layer(int folder, const std::string& path) {
  Fd layer = open_no_links(folder, path, O_PATH | O_DIRECTORY);
  if (!layer) throw_errno("open the layer", path);
  return layer;
}

}  // namespace

void SystemTrees::open(const plan::Identity& identity) {
  std::vector<std::string> paths = lower;
  paths.push_back(changes);
  for (const std::string& path : paths) {
    Fd tree = clone_tree(find_layer(AT_FDCWD, path).get(), "", path);
    restrict_tree(tree.get(), MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, path);
    if (identity.mode == plan::Identity::Mode::Mapped && !host::map_owner(tree.get())) {
      throw_errno("map the owner of", path);
    }
    opened.push_back(std::move(tree));
  }
}

Fd SystemOverlays::overlay(const std::string& path, bool has_host_layer) const {
  std::vector<Fd> held;
  for (std::size_t index = 0; index + 1 < trees_.opened.size(); ++index) {
    Fd layer = open_no_links(trees_.opened[index].get(), path.substr(1), O_PATH | O_DIRECTORY);
    // Not every tree has each part of a split folder.
    if (!layer && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
      throw_errno("open the layer", path);
    if (layer) held.push_back(std::move(layer));
  }
  if (has_host_layer) held.push_back(find_layer(AT_FDCWD, path));
  const Fd upper = find_layer(trees_.opened.back().get(), "upper" + path);
  const Fd work = find_layer(trees_.opened.back().get(), "work" + path);
  try {
    return new_overlay(numbers_of(held), upper.get(), work.get(), path);
  } catch (const SystemError& error) {
    throw Error(fmt::format("sudo: {}, with its changes in {}", error.what(), trees_.changes),
                {{"keep corral's state on ext4, XFS or Btrfs, outside " + path,
                  "XDG_STATE_HOME=FOLDER corral ..."}});
  }
}

void SystemOverlays::mount(std::vector<Fd>& sources) {
  if (trees_.opened.empty()) trees_.open(spec_.identity);
  const std::vector<std::string> points = host::own_mount_points();
  // An overlay takes only attached layers. On top of "/" they are in no path's way.
  const Fd anywhere(open("/", O_PATH | O_CLOEXEC));
  for (const Fd& tree : trees_.opened) {
    if (!attach(tree.get(), anywhere.get())) throw_errno("mount the layers for sudo");
  }
  // Parts first: the kernel warns of a layer that lies within one in use.
  for (std::size_t index = spec_.mounts.size(); index-- > 0;) {
    const plan::Mount& mount = spec_.mounts[index];
    if (mount.kind != plan::Mount::Kind::Installable) continue;
    sources[index] =
        overlay(mount.path, plan::lies_on_host(mount.path) && !host::is_split(mount.path, points));
  }
  upper_ = find_layer(trees_.opened.back().get(), "upper");
  for (; !trees_.opened.empty(); trees_.opened.pop_back()) {
    check(umount2(path_of_descriptor(trees_.opened.back().get()).c_str(), MNT_DETACH),
          "let go of the layers for sudo");
  }
}

std::string SystemOverlays::changes_path() const {
  return path_of_descriptor(upper_.get());
}

}  // namespace corral::sandbox
