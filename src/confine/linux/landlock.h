#pragma once

#include "base/fd.h"
#include "confine/linux/root/root.h"
#include "plan/plan.h"

namespace corral {

// The plan's grants once more, as a Landlock ruleset. Empty if the plan leaves Landlock out.
Fd make_landlock_rules(const Plan& plan, const Root& root);

// Binds this process by the ruleset, and tries it.
void enforce_landlock(const Fd& ruleset);

}  // namespace corral
