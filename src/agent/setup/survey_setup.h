#pragma once

#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

// Finds what comes along of the user's set-up, and what is left behind. `host` must have its
// toolchains, its repository and the paths of its rules already.
void survey_setup(const policy::Policy& policy, host::HostFacts& host, host::Platform platform);

}  // namespace corral::agent
