#pragma once

// What an agent's MCP servers and hooks need beyond files, and do not get.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/masking.h"
#include "host/facts.h"
#include "policy/policy.h"

namespace corral {

// Whether the command will have the host's value of the variable, or its placeholder.
bool is_passed_in(const Policy& policy, const std::string& name);

// Hosts, registries, variables and services of the host's. `settings` is not masked yet.
std::vector<LeftBehind> find_unmet_needs(const Policy& policy, const Environment& host,
                                         ValueTree& settings);

// The credentials that were taken out of `settings`, but for those that are secrets by now.
std::vector<LeftBehind> find_lost_credentials(const Policy& policy, ValueTree& settings,
                                              std::span<const MaskedSetting> masked,
                                              std::string_view file);

}  // namespace corral
