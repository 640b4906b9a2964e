#pragma once

#include "base/fd.h"
#include "plan/plan.h"

namespace corral {

// Puts the plan's filter on this process and tries it. Returns the listener for its notifications.
Fd install_seccomp(const Plan& plan);

}  // namespace corral
