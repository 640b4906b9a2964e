#pragma once

#include "plan/limits.h"

namespace corral {

// In the supervisor. A user namespace is held to the soft limit on processes of whoever makes it.
void make_room_for_processes(const Limits& limits);

// In the command's process: the rlimits and the affinity, which its descendants inherit.
void set_process_limits(const Limits& limits, bool in_cgroup);

}  // namespace corral
