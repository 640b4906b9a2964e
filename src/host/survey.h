#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/facts.h"
#include "host/platform.h"
#include "policy/policy.h"

namespace corral::host {

// Adds what comes along of the user's set-up. A tool that corral runs for itself gets none.
using SetupSurvey = std::function<void(HostFacts&)>;

// Looks up all that the policy and the command depend on. It changes nothing.
HostFacts survey(const policy::Policy& policy, const Locations& locations,
                 const std::vector<std::string>& command, Platform platform = native_platform(),
                 const SetupSurvey& add_setup = {});

}  // namespace corral::host
