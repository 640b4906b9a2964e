#pragma once

#include <string>

#include "plan/plan.h"

namespace corral::cli {

// Prints whether the plan lets the command reach a path or host, and why. Returns 0 for a yes and 1
// for a no.
int explain_one(const plan::Plan& plan, const std::string& subject, bool json);

}  // namespace corral::cli
