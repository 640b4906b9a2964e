#pragma once

#include <string>
#include <vector>

#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

// Finds the user's set-up for the policy's agent, and its login. `host` has the paths of the rules.
void survey_agent(const policy::Policy& policy, host::HostFacts& host,
                  const std::vector<std::string>& command);

}  // namespace corral::agent
