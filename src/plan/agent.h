#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace corral::plan {

// The command under its program's name, with the profile's arguments, if it is the agent itself.
std::vector<std::string> with_agent_arguments(const policy::Agent& agent,
                                              std::vector<std::string> command);

// Once the environment is planned: puts the script that starts the agent from inside on PATH.
void plan_inner_launcher(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

// The agent's files in the private home and its login. The plan has its mounts and network already.
void plan_agent(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

void plan_audit(const policy::Policy& policy, Plan& plan);

}  // namespace corral::plan
