#pragma once

// The second half of planning files: path rules are settled and become the fewest mounts that keep
// them.

#include <vector>

#include "plan/path_rules.h"

namespace corral::plan {

// Fills in the plan's mounts, and the mechanism of each path rule's row.
void settle_path_rules(std::vector<PathRule> path_rules, Plan& plan);

// Under --nested, for a rule that needs a cover at `path` or below it.
void forbid_mounts(const std::string& path, const policy::Origin& rule, Plan& plan);

}  // namespace corral::plan
