#pragma once

// husky rewrites the folder .husky/_ at each `npm install`, and the host's git runs what is there.

#include "plan/host_facts.h"
#include "plan/plan.h"
#include "policy/policy.h"

namespace corral {

// Lets the install succeed and change nothing on the host. The plan has its mounts, its guard and
// its environment already.
void plan_husky(const Policy& policy, const HostFacts& host, Plan& plan);

}  // namespace corral
