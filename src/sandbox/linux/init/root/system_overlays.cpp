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
#include "sandbox/private_folder.h"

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
  if (!changes.empty()) paths.push_back(changes);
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

// One overlay, of which each entry becomes a mount.
void SystemOverlays::mount_image(std::vector<Fd>& sources) {
  const std::vector<int> lower = numbers_of(std::span(trees_.opened).first(trees_.lower.size()));
  const Fd work = make_private_folder(trees_.opened.back().get(), "work");
  Fd whole = new_overlay(lower, upper_.get(), work.get(), "the image");
  if (!attach(whole.get(), AT_FDCWD, "/")) throw_errno("mount the image");
  for (std::size_t index = 0; index < spec_.mounts.size(); ++index) {
    const plan::Mount& mount = spec_.mounts[index];
    if (mount.kind != plan::Mount::Kind::Image) continue;
    const std::string name = mount.path.substr(1);
    if (mount.shape == FileKind::Folder && mount.writable) make_private_folder(whole.get(), name);
    sources[index] = clone_tree(whole.get(), name, mount.path);
  }
  trees_.opened.push_back(std::move(whole));
}

void SystemOverlays::mount(std::vector<Fd>& sources) {
  if (trees_.opened.empty()) trees_.open(spec_.identity);
  // It takes only the places to mount on.
  if (trees_.changes.empty()) trees_.opened.push_back(new_file_system("tmpfs", {}, 0));
  const std::vector<std::string> points =
      spec_.image ? std::vector<std::string>() : host::own_mount_points();
  // An overlay takes only attached layers. On top of "/" they are in no path's way.
  const Fd anywhere(check(open("/", O_PATH | O_CLOEXEC), "open /"));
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
  upper_ = make_private_folder(trees_.opened.back().get(), "upper");
  if (spec_.image) mount_image(sources);
  for (; !trees_.opened.empty(); trees_.opened.pop_back()) {
    check(umount2(path_of_descriptor(trees_.opened.back().get()).c_str(), MNT_DETACH),
          "let go of the layers for sudo");
  }
}

std::string SystemOverlays::changes_path() const {
  return path_of_descriptor(upper_.get());
}

}  // namespace corral::sandbox
