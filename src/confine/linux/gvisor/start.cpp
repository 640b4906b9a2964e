#include "confine/linux/gvisor/start.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/layers.h"
#include "confine/execute.h"
#include "confine/linux/gvisor/bundle.h"
#include "host/linux/id_map.h"

namespace corral {

Limits limits_around_gvisor(Limits limits) {
  limits.resources.max_fds.reset();
  limits.inherited_max_fds = UINT64_MAX;
  return limits;
}

void share_mounts_with_gvisor() {
  if (is_dropped("shared-mounts")) return;
  check(mount(nullptr, "/", nullptr, MS_SHARED | MS_REC, nullptr), "share the mounts with gVisor");
}

void execute_gvisor(const Plan& plan) {
  const bool is_on_terminal =
      isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  const std::string spec = gvisor_spec(plan, is_on_terminal);
  // runsc has to be root. The kernel locks the mounts that a new user namespace inherits.
  check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "create runsc's namespaces");
  write_id_maps("self", fmt::format("0 {} 1", plan.identity.uid),
                fmt::format("0 {} 1", plan.identity.gid));
  check(mount("tmpfs", kGvisorBundle, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700,size=64m"),
        "mount runsc's bundle");
  replace_file(make_folders(kGvisorBundle).get(), "config.json", spec);

  const GvisorPlan& gvisor = plan.gvisor.value();
  Plan helper;
  helper.command = {gvisor.helper, "outside", gvisor.runsc};
  execute(helper);
}

}  // namespace corral
