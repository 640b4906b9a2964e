#pragma once

#include "plan/limits.h"

namespace corral::sandbox {

// In the supervisor. A user namespace is held to the soft limit on processes of whoever makes it.
void make_room_for_processes(const plan::Limits& limits);

// In the command's process: the rlimits and the affinity, which its descendants inherit.
void set_process_limits(const plan::Limits& limits, bool in_cgroup);

// In the command's process. If the host pipes core dumps to a program, which would run as root and
// outside every limit, this turns them off and returns true. The limit must then stay as it is.
bool keep_core_dumps_from_host();

}  // namespace corral::sandbox
