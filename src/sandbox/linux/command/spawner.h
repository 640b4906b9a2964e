#pragma once

// The spawner is left behind once every lock is set, and makes each session. So a session inherits
// the very locks and limits that hold the command. Its parent is init, as the sandbox can kill the
// spawner.

#include <sched.h>
#include <sys/resource.h>

#include <array>

#include "base/channel.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// What a spawner tells init before it serves. Another in its place gets the same.
struct SpawnerState {
  pid_t pid = 0;
  int listener = -1;       // of its seccomp filter, for init to fetch
  bool redirects = false;  // as install_seccomp() was told
  cpu_set_t cpus{};
  std::array<std::array<rlim_t, 2>, RLIM_NLIMITS> limits{};

  static SpawnerState of_this_process(bool redirects);
  void tell(const Channel& init) const;
};

// In the command's process, after the last lock. If a limit leaves no room for it, the run goes on
// without, and init tries again for the first session.
void leave_spawner(const plan::CommandSpec& command, const Channel& init, bool redirects);

// Closes all but the channel, and keeps the rest of the sandbox from reading this process.
void seal_spawner(const Channel& init);

// It exits if the sandbox has changed its limits, which each session would inherit.
[[noreturn]] void serve_as_spawner(const plan::CommandSpec& command, const Channel& init,
                                   const SpawnerState& state);

// For a run with no command of its own.
[[noreturn]] void become_spawner(const plan::CommandSpec& command, const Channel& init,
                                 bool redirects);

}  // namespace corral::sandbox
