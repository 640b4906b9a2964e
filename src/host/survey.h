#pragma once

#include <string>
#include <vector>

#include "host/platform.h"
#include "plan/host_facts.h"
#include "policy/policy.h"

namespace corral {

// A tool that corral runs for itself gets nothing of the user's set-up.
enum class SurveyScope { WithSetup, WithoutSetup };

// Looks up all that the policy and the command depend on. It changes nothing.
HostFacts survey(const Policy& policy, const Places& places,
                 const std::vector<std::string>& command, Platform platform = native_platform(),
                 SurveyScope scope = SurveyScope::WithSetup);

}  // namespace corral
