#pragma once

#include "base/fd.h"
#include "plan/plan.h"

namespace corral {

// Puts the plan's filter on this process and tries it. Returns the listener for its notifications.
Fd install_seccomp(const Plan& plan);

// Only its refusals: gVisor has no notifications, and its own calls meet the whole filter.
void install_seccomp_in_gvisor(const Plan& plan);

}  // namespace corral
