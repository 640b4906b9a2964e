#include "sandbox/linux/init/root/mount_api.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.h"

namespace corral::sandbox {
namespace {

void change_mount(int mount, mount_attr change, unsigned flags, std::string_view what) {
  check(mount_setattr(mount, "", AT_EMPTY_PATH | flags, &change, sizeof change),
        "restrict the mount of", what);
  if ((change.attr_set & MOUNT_ATTR_RDONLY) == 0) return;
  struct statvfs status {};
  if (fstatvfs(mount, &status) == 0 && (status.f_flag & ST_RDONLY) == 0) {
    throw Error(std::string(what) + " was made read-only but is still writable");
  }
}

}  // namespace

Fd new_file_system(const char* type, MountOptions options, unsigned attributes) {
  const Fd context(check(fsopen(type, FSOPEN_CLOEXEC), "mount", type));
  for (const auto& [key, value] : options) {
    check(fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), "set option", key);
  }
  check(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "mount", type);
  return Fd(check(fsmount(context.get(), FSMOUNT_CLOEXEC, attributes), "mount", type));
}

Fd clone_tree(int folder, const std::string& name, std::string_view what) {
  constexpr unsigned kFlags =
      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
  return Fd(check(open_tree(folder, name.c_str(), kFlags), "mount", what));
}

void restrict_tree(int tree, std::uint64_t attributes, std::string_view what) {
  change_mount(tree, {.attr_set = attributes, .propagation = MS_PRIVATE}, AT_RECURSIVE, what);
}

void seal_mount(int mount, std::string_view what) {
  change_mount(mount, {.attr_set = MOUNT_ATTR_RDONLY}, 0, what);
}

bool attach(int tree, int folder, const char* path) {
  return move_mount(tree, "", folder, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

std::optional<std::uint64_t> mount_id(int file) {
  struct statx status {};
  if (statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) < 0 ||
      (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) {
    return std::nullopt;
  }
  return status.stx_mnt_id;
}

}  // namespace corral::sandbox
