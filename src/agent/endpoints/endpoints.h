#pragma once

// Company endpoints: gateways and clouds that the user's own set-up names. docs/agents.md has
// the settings that are followed.

#include <optional>
#include <string>

#include "agent/endpoints/user_settings.h"
#include "host/facts.h"
#include "protocol/value_tree.h"

namespace corral::agent {

// Changes the profile's hosts and keys to match. Throws if a setting names an unusable endpoint.
void find_endpoints(policy::AgentProfile& profile, UserSettings settings,
                    const policy::EnvPolicy& env,
                    const std::optional<policy::Setting<std::string>>& named_settings);

// Puts placeholders and stand-in helpers into the settings that were read from `file`.
void apply_endpoint_edits(const policy::AgentProfile& profile, const std::string& file,
                          protocol::ValueTree& settings);

// After the agent's files are found: edits those that have no copy, and adds the stand-ins.
void survey_endpoints(const policy::Policy& policy, host::HostFacts& host);

}  // namespace corral::agent
