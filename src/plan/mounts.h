#pragma once

// The second half of planning files: claims are settled and become the fewest mounts that keep
// them.

#include <vector>

#include "plan/claims.h"

namespace corral {

// Fills in the plan's mounts, and the mechanism of each claim's row.
void settle_claims(std::vector<Claim> claims, Plan& plan);

}  // namespace corral
