#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/shortage.h"
#include "plan/containers.h"
#include "sandbox/linux/engine/layout.h"
#include "sandbox/linux/helpers/engine/parts.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/private_folder.h"

namespace corral::sandbox::engine {
namespace {

constexpr unsigned long kInertFlags = MS_NOSUID | MS_NODEV;

Fd open_folder(const std::string& path) {
  return Fd(check(open(path.c_str(), O_PATH | O_CLOEXEC), "open", path));
}

void mount_new(const char* type, const std::string& path, unsigned long flags,
               const char* options = nullptr) {
  make_folders(path);
  check(mount(type, path.c_str(), type, flags, options), "mount", path);
}

// Nothing happens if the entry is missing.
void show_at(const Fd& folder, const std::string& name, const std::string& path) {
  struct stat status {};
  if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0)
    return throw_if_shortage("look at", path);
  if (S_ISLNK(status.st_mode)) {
    const std::optional<std::string> target = read_link(name, folder.get());
    check(target ? symlinkat(target->c_str(), AT_FDCWD, path.c_str()) : -1, "create", path);
    return;
  }
  if (S_ISDIR(status.st_mode)) {
    make_folders(path);
  } else {
    check(mknod(path.c_str(), S_IFREG | 0644, 0), "create", path);
  }
  if (!attach(clone_tree(folder.get(), name, path).get(), AT_FDCWD, path.c_str()))
    throw_errno("mount", path);
}

// It keeps its entries, and takes new ones that only the engine sees.
void make_room_in(const std::string& path) {
  const Fd sandboxs = open_folder(path);
  mount_new("tmpfs", path, kInertFlags, "mode=755");
  for (const FolderEntry& entry : entries_of(sandboxs.get()))
    show_at(sandboxs, entry.name, join_path(path, entry.name));
}

void make_devices(const Fd& first_root) {
  const Fd devices(check(openat(first_root.get(), "dev", O_PATH | O_CLOEXEC), "open /dev"));
  mount_new("tmpfs", "/dev", MS_NOSUID, "mode=755");
  for (const FolderEntry& entry : entries_of(devices.get())) {
    if (!entry.name.starts_with('.')) show_at(devices, entry.name, "/dev/" + entry.name);
  }
  mount_new("tmpfs", "/dev/shm", kInertFlags);
  mount_new("devpts", "/dev/pts", MS_NOSUID, "newinstance,ptmxmode=666");
  check(symlink("pts/ptmx", "/dev/ptmx") | symlink("/proc/self/fd", "/dev/fd"), "fill /dev");
}

}  // namespace

void complete_root() {
  umask(022);
  const Fd first_root = open_folder(kFirstRoot);
  mount_new("proc", "/proc", kInertFlags | MS_NOEXEC);
  make_room_in("/run");
  make_room_in("/var");
  // A socket does not work through the view, so containers get another at the same path.
  mount_new("tmpfs", std::string(parent_of(plan::kEngineSocket)), kInertFlags, "mode=755");
  check(mkdir(kOwnFolder, 0755), "create", kOwnFolder);
  for (const std::string store : {kOwnStore, kBorrowedStore})
    show_at(first_root, store.substr(1), kOwnFolder + store);
  mount_new("tmpfs", "/sys", kInertFlags, "mode=755");
  make_private_folder(open_folder("/sys").get(), parent_of(relative_to(kCpuFolder, "/sys")));
  show_at(first_root, kCpuFolder + 1, kCpuFolder);
  // crun refuses any other kind. The limits are set further up, out of its reach.
  make_private_folder(open_folder("/sys").get(), "fs/cgroup");
  mount_new("cgroup2", "/sys/fs/cgroup", kInertFlags | MS_RDONLY);
  make_devices(first_root);
  check(chdir("/"), "enter /");
}

}  // namespace corral::sandbox::engine
