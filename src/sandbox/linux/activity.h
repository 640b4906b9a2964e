#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "base/fd.h"
#include "sandbox/activity.h"

namespace corral::sandbox {

// In the new network namespace: raw sockets that get only the resets which answer a connection to
// a closed port. There are fewer than two where the kernel does not allow them.
std::vector<Fd> open_reset_watchers();

std::unique_ptr<Activity> watch_activity(pid_t init, std::vector<Fd> reset_watchers);

}  // namespace corral::sandbox
