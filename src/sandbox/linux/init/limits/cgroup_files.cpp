#include "sandbox/linux/init/limits/cgroup_files.h"

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "sandbox/linux/init/limits/proc.h"

namespace corral::sandbox {

// Being born in a cgroup is milliseconds faster than moving there. It takes rights that init lacks
// when root launched it, while the open file carries the supervisor's.
pid_t CgroupFiles::fork_into() {
  clone_args arguments{};
  arguments.flags = CLONE_INTO_CGROUP;
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = leaf.get();
  const auto child = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
  born_inside = child >= 0;
  return born_inside ? child : fork();
}

void CgroupFiles::join() const {
  if (!born_inside && !write_all(leaf_processes.get(), "0")) throw_errno("join the run's cgroup");
}

bool CgroupFiles::ran_out_of_memory() const {
  // Kills alone would also count those for the host's own shortage.
  const std::string events = reread(memory_events);
  return keyed_number(events, "oom ") > 0 && keyed_number(events, "oom_kill ") > 0;
}

bool CgroupFiles::refused_a_process() const {
  return keyed_number(reread(pids_events), "max ") > 0;
}

}  // namespace corral::sandbox
