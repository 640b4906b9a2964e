#pragma once

#include "host/facts.h"
#include "policy/policy.h"

namespace corral::host {

// Makes a survey fit for a plan for macOS. It works on any platform, for `corral export`.
void recast_for_macos(const policy::Policy& policy, HostFacts& host);

}  // namespace corral::host
