#include "host/platform.h"

#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/test_switches.h"
#include "host/expand_glob.h"
#include "host/linux/id_map.h"
#include "host/linux/landlock_abi.h"
#include "host/linux/seccomp_listener.h"

namespace corral::host {
namespace {

bool can_map_owner(std::string path) {
  unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE;
  for (; access(path.c_str(), F_OK) < 0 && path != "/"; path = parent_of(path)) {
    flags &= ~AT_RECURSIVE;
  }
  const Fd tree(open_tree(AT_FDCWD, path.c_str(), flags));
  if (tree && map_owner(tree.get())) return true;
  // Without the mapping the command keeps root's id, which a passing shortage must not bring about.
  if (errno == ENOMEM || errno == EAGAIN || errno == EMFILE || errno == ENFILE) {
    throw_errno("try an id-mapped mount of", path);
  }
  return false;
}

void find_root_only_under(const std::string& folder, int depth, std::vector<KnownPath>& known) {
  for (const auto& entry : entries_of(AT_FDCWD, folder)) {
    const std::string path = join_path(folder, entry.name);
    const bool is_process = folder == "/proc" && std::isdigit(entry.name.front()) != 0;
    struct stat status {};
    if (entry.kind == FolderEntry::Kind::Link || is_process || lstat(path.c_str(), &status) < 0) {
      continue;
    }
    const bool is_folder = S_ISDIR(status.st_mode);
    const ResolvedPath where{path, is_folder ? FileKind::Folder : FileKind::File};
    const mode_t open_to_all = is_folder ? S_IROTH | S_IXOTH : S_IROTH;
    if ((status.st_mode & open_to_all) != open_to_all) {
      known.push_back({KnownPath::Role::RootOnly, where});
      continue;
    }
    if (folder == "/proc" && (is_folder || (status.st_mode & S_IWUSR) != 0)) {
      known.push_back({KnownPath::Role::RootWritable, where});
    }
    if (is_folder && depth > 1 && path != "/proc/sys") find_root_only_under(path, depth - 1, known);
  }
}

}  // namespace

// The tests link a program that runs the macOS launcher here.
[[gnu::weak]] Platform native_platform() {
  return Platform::Linux;
}

std::string own_program() {
  std::optional<std::string> path = read_link("/proc/self/exe");
  if (!path) throw_errno("read /proc/self/exe");
  return std::move(*path);
}

std::string own_program_as_invoked() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes this pointer as a number.
  return reinterpret_cast<const char*>(getauxval(AT_EXECFN));
}

KernelFacts find_kernel_facts() {
  KernelFacts kernel;
  kernel.landlock_abi = landlock::abi();
  kernel.landlock_sockets =
      !is_dropped("socket-right") && landlock::make_ruleset(landlock::kConnectUnix, 0);
  kernel.has_other_listener = has_other_seccomp_listener();
  return kernel;
}

bool can_map_owners(const std::vector<std::string>& paths) {
  return std::ranges::all_of(paths, can_map_owner);
}

void find_basic_devices(std::vector<KnownPath>& known) {
  for (const char* name : {"null", "zero", "full", "random", "urandom", "tty"}) {
    known.push_back({KnownPath::Role::Device, {join_path("/dev", name), FileKind::Device}});
  }
}

bool find_gpus(std::vector<KnownPath>& known) {
  const std::size_t before = known.size();
  // The render nodes only: a card node can drive and read the user's screen.
  for (const char* glob : {"nvidia[0-9]*", "nvidiactl", "nvidia-uvm*", "nvidia-caps/*",
                           "dri/renderD*", "kfd", "dxg"}) {
    for (ResolvedPath& device : expand_glob("/dev", glob, GlobUse::Grant)) {
      if (device.kind == FileKind::Device)
        known.push_back({KnownPath::Role::Gpu, std::move(device)});
    }
  }
  if (known.size() == before) return false;
  // Drivers find their hardware through these.
  for (const char* path : {"/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/module"}) {
    ResolvedPath folder = resolve(path);
    if (folder.kind == FileKind::Folder) known.push_back({KnownPath::Role::Gpu, std::move(folder)});
  }
  return true;
}

void find_root_only(std::vector<KnownPath>& known) {
  // Walking all of /usr and /opt would take seconds.
  find_root_only_under("/etc", 16, known);
  find_root_only_under("/usr/local/etc", 16, known);
  find_root_only_under("/opt", 2, known);
  find_root_only_under("/proc", 2, known);
}

}  // namespace corral::host
