#pragma once

#include "plan/plan.h"

namespace corral::plan {

// Fills in the plan's environment and search path, with a row for each variable.
void plan_environment(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

void prepend_to_path(const std::string& folder, const policy::Origin& origin, std::string why,
                     Plan& plan);

}  // namespace corral::plan
