#include "sandbox/linux/init/root/staged.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/children.h"
#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "host/diagnosis.h"
#include "host/kernel_tables.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/linux/init/root/overlay.h"
#include "sandbox/linux/init/root/sources.h"
#include "sandbox/linux/namespaces.h"
#include "sandbox/overlays.h"

namespace corral::sandbox {
namespace {

// Older kernels take layers only from attached mounts. This folder is the one that every host has
// and that init needs no more.
constexpr const char* kWorkbench = "/dev";

Fd part_of(const Fd& folder, const std::string& name) {
  Fd part = open_no_links(folder.get(), name, O_PATH);
  if (!part) throw_errno("open the staged", name);
  return part;
}

Fd attach_on_bench(const Fd& bench, const std::string& name, Fd tree) {
  check(mkdirat(bench.get(), name.c_str(), 0700), "create", name);
  if (!attach(tree.get(), part_of(bench, name).get())) throw_errno("mount the staged", name);
  return tree;
}

Fd mount_one_overlay(const Fd& bench, const plan::StagedFolder& folder, Fd host, Fd store) {
  host = attach_on_bench(bench, folder.name + "-host", std::move(host));
  store = attach_on_bench(bench, folder.name + "-store", std::move(store));
  const Fd mask = open_no_links(store.get(), "mask", O_PATH);
  if (!mask && errno != ENOENT) throw_errno("open the mask of", folder.path);
  const std::vector<int> lower =
      mask ? std::vector{mask.get(), host.get()} : std::vector{host.get()};
  Fd overlay =
      new_overlay(lower, part_of(store, "tree").get(), part_of(store, "work").get(), folder.path);
  // The kernel falls back to read-only where it cannot use the work folder.
  struct statvfs status {};
  check(fstatvfs(overlay.get(), &status), "examine an overlay of", folder.path);
  if ((status.f_flag & ST_RDONLY) != 0) {
    throw SystemError("write to an overlay of " + folder.path, EROFS);
  }
  return attach_on_bench(bench, folder.name, std::move(overlay));
}

// An overlay shows nothing of a mount within its lower folder.
std::string mount_within(const std::string& folder) {
  for (const std::string& point : host::own_mount_points()) {
    if (point != folder && is_within(point, folder)) return point;
  }
  return "";
}

[[noreturn]] void try_as_init(const plan::LaunchSpec& spec, std::vector<Fd> sources, Pipe mapped) {
  try {
    mapped.writer.reset();
    read_all(mapped.reader.get(), 0);
    assume_identity(spec.identity);
    mount_staged(spec, sources.empty() ? sources = open_sources(spec) : sources);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

bool can_mount_overlay(const plan::Identity& identity, const plan::StagedFolder& folder) {
  plan::LaunchSpec spec;
  spec.identity = identity;
  spec.staged = {folder};
  std::vector<Fd> sources;
  if (identity.mode == plan::Identity::Mode::Mapped) sources = open_sources(spec);
  Pipe mapped = make_pipe();
  const pid_t child = fork_into_namespaces();
  if (child == 0) try_as_init(spec, std::move(sources), std::move(mapped));
  map_ids(child, identity);
  mapped.writer.reset();
  return wait_for_child(child) == 0;
}

}  // namespace

void mount_staged(const plan::LaunchSpec& spec, std::vector<Fd>& sources) {
  if (sources.size() == spec.mounts.size()) return;
  const Fd bench = new_file_system("tmpfs", {}, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
  const Fd place(check(open(kWorkbench, O_PATH | O_CLOEXEC), "open", kWorkbench));
  if (!attach(bench.get(), place.get())) {
    throw_errno("make room for the overlays");
  }
  std::size_t next = spec.mounts.size();
  for (const plan::StagedFolder& folder : spec.staged) {
    if (folder.overlay.empty()) continue;
    const Fd overlay = mount_one_overlay(bench, folder, std::move(sources.at(next)),
                                         std::move(sources.at(next + 1)));
    next += 2;
    for (std::size_t index = 0; index < spec.mounts.size(); ++index) {
      const plan::Mount& mount = spec.mounts[index];
      if (plan::staged_source(spec, mount) != &folder) continue;
      const std::string inner(relative_to(plan::source_path(mount), folder.path));
      sources[index] = clone_for(mount, part_of(overlay, inner).get());
    }
  }
  sources.resize(spec.mounts.size());
  check(umount2(kWorkbench, MNT_DETACH), "clear up after the overlays");
}

std::string overlay_obstacle(const plan::Identity& identity, const plan::StagedFolder& folder) {
  if (const std::string inner = mount_within(folder.path); !inner.empty()) {
    return inner + " is a mount";
  }
  // A file whose owner or group the sandbox does not have cannot be copied up.
  struct stat status {};
  check(stat(folder.path.c_str(), &status), "look at", folder.path);
  if (identity.mode != plan::Identity::Mode::Mapped &&
      (status.st_uid != geteuid() || status.st_gid != getegid())) {
    return "it has another owner or group";
  }
  if (setxattr(join_path(folder.overlay, "work").c_str(), "user.corral", "y", 1, 0) < 0) {
    return "the state folder's file system has no extended attributes";
  }
  try {
    return can_mount_overlay(identity, folder) ? "" : "the kernel refuses an overlay there";
  } catch (const SystemError& failure) {
    throw host::diagnose_launch_failure(failure);  // these are the first namespaces of such a run
  }
}

}  // namespace corral::sandbox
