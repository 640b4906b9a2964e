#include "sandbox/linux/command/gvisor/start.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/test_switches.h"
#include "base/text.h"
#include "host/linux/id_map.h"
#include "sandbox/execute.h"
#include "sandbox/linux/command/gvisor/bundle.h"
#include "sandbox/linux/init/root/mount_api.h"

namespace corral::sandbox {
namespace {

// Follows no link. In a launch by root the seccomp filter refuses openat2.
Fd open_step_by_step(const std::string& path) {
  Fd file(open("/", O_PATH | O_CLOEXEC));
  for (const std::string_view name : split(path, '/')) {
    file = Fd(openat(file.get(), std::string(name).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
  struct stat status {};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(file) : Fd();
}

// The program runs on the host's kernel, and its path may lead through the private home, which
// other runs write. So this takes only a read-only mount, and gives it a path that they cannot
// reach.
std::string hold_in_bundle(int bundle, const std::string& path, const std::string& name) {
  const Fd program = open_step_by_step(path);
  struct statvfs system {};
  if (!program || fstatvfs(program.get(), &system) < 0 || (system.f_flag & ST_RDONLY) == 0) {
    throw Error("gVisor needs the host's " + path + ", and the sandbox does not show it read-only",
                {{"fix", "leave out any rule that denies it, or install it outside the home"}});
  }
  replace_file(bundle, name, "");
  if (!attach(clone_tree(program.get(), "", path).get(),
              open_step_by_step(join_path(kGvisorBundle, name)).get())) {
    throw_errno("mount", path);
  }
  return join_path(kGvisorBundle, name);
}

}  // namespace

plan::Limits limits_around_gvisor(plan::Limits limits) {
  limits.resources.max_fds.reset();
  limits.inherited_max_fds = UINT64_MAX;
  return limits;
}

void share_mounts_with_gvisor() {
  if (is_dropped("shared-mounts")) return;
  check(mount(nullptr, "/", nullptr, MS_SHARED | MS_REC, nullptr), "share the mounts with gVisor");
}

void execute_gvisor(const plan::LaunchSpec& spec) {
  const bool is_on_terminal =
      isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  const std::string config = gvisor_spec(spec, is_on_terminal);
  // runsc has to be root. The kernel locks the mounts that a new user namespace inherits.
  check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "create runsc's namespaces");
  host::write_id_maps("self", fmt::format("0 {} 1", spec.identity.uid),
                      fmt::format("0 {} 1", spec.identity.gid));
  check(mount("tmpfs", kGvisorBundle, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700,size=64m"),
        "mount runsc's bundle");
  const Fd bundle = make_folders(kGvisorBundle);
  replace_file(bundle.get(), "config.json", config);

  const plan::GvisorSpec& gvisor = spec.gvisor.value();
  hold_in_bundle(bundle.get(), gvisor.helper + ".so", "corral-gvisor.so");
  plan::CommandSpec helper;
  helper.words = {hold_in_bundle(bundle.get(), gvisor.helper, "corral-gvisor"), "outside",
                  hold_in_bundle(bundle.get(), gvisor.runsc, "runsc")};
  execute(helper);
}

}  // namespace corral::sandbox
