#pragma once

#include "plan/plan.h"

namespace corral::plan {

// The settings of package managers that `packages` and --offline stand for, and the gateway's rule.
void plan_packages(const policy::Policy& policy, Plan& plan);

}  // namespace corral::plan
