#pragma once

#include "plan/plan.h"

namespace corral {

// Fills in the plan's environment and search path, with a row for each variable.
void plan_environment(const Policy& policy, const HostFacts& host, Plan& plan);

}  // namespace corral
