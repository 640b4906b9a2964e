#pragma once

#include "plan/plan.h"

namespace corral::plan {

// Puts the user's settings, variables and registry tokens into a plan that has its mounts,
// environment and network already. What the policy says comes first.
void plan_setup(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
