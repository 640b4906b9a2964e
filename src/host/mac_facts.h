#pragma once

#include "host/facts.h"
#include "policy/policy.h"

namespace corral {

// Makes a survey fit for a plan for macOS. It works on any platform, for `corral export`.
void recast_for_macos(const Policy& policy, HostFacts& host);

}  // namespace corral
