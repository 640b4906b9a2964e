#pragma once

#include <sys/types.h>

#include "sandbox/linux/launch_description.h"

namespace corral::sandbox {

// Executes corral-init as pid 1 of new namespaces, and closes this process's copies of the
// description's descriptors. If it cannot be executed, the failure comes on the `setup` channel.
pid_t start_init(LaunchDescription description);

}  // namespace corral::sandbox
