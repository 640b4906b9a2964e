#pragma once

// The part of the machine's floor that only resolved paths can decide.

#include <vector>

#include "plan/path_rules.h"

namespace corral::plan {

// A longer path wins over any other denial, but not over the floor's. Drops corral's own grants
// within those, and throws for the user's.
std::vector<PathRule> keep_to_floor(std::vector<PathRule> path_rules, const policy::Policy& policy,
                                    const host::HostFacts& host);

// Adds the floor's rows to the plan. Throws for a socket that the floor does not list, and for a
// copy of a file that it denies.
void plan_floor(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
