#pragma once

// Company endpoints: gateways and clouds that the user's own set-up names. docs/endpoints.md has
// the settings that are followed.

#include <optional>
#include <string>

#include "agent/endpoints/user_settings.h"
#include "host/facts.h"
#include "protocol/value_tree.h"

namespace corral {

// Changes the profile's hosts and keys to match. Throws if a setting names an unusable endpoint.
void find_endpoints(AgentProfile& profile, UserSettings settings, const EnvPolicy& env,
                    const std::optional<Setting<std::string>>& named_settings);

// Puts placeholders and stand-in helpers into the settings that were read from `file`.
void apply_endpoint_edits(const AgentProfile& profile, const std::string& file,
                          ValueTree& settings);

// After the agent's files are found: edits those that have no copy, and adds the stand-ins.
void survey_endpoints(const Policy& policy, HostFacts& host);

}  // namespace corral
