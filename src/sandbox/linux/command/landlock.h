#pragma once

#include "base/fd.h"
#include "plan/launch_spec.h"
#include "sandbox/linux/init/root/root.h"

namespace corral::sandbox {

// Allows nothing yet. Empty if the plan leaves Landlock out.
Fd make_landlock_ruleset(const plan::Locks& locks);

// The plan's grants once more.
void add_landlock_rules(const Fd& ruleset, const plan::LaunchSpec& spec, const Root& root);

// Binds this process by the ruleset, and tries it.
void enforce_landlock(const Fd& ruleset);

}  // namespace corral::sandbox
