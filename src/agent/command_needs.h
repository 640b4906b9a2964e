#pragma once

// What an agent's MCP servers and hooks need beyond files, and do not get.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/masking.h"
#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

// Whether the command will have the host's value of the variable, or its placeholder.
bool is_passed_in(const policy::Policy& policy, const std::string& name);

// Hosts, registries, variables and services of the host's. `settings` is not masked yet.
std::vector<host::LeftBehind> find_unmet_needs(const policy::Policy& policy,
                                               const host::Environment& host,
                                               protocol::ValueTree& settings);

// The credentials that were taken out of `settings`, but for those that are secrets by now.
std::vector<host::LeftBehind> find_lost_credentials(const policy::Policy& policy,
                                                    protocol::ValueTree& settings,
                                                    std::span<const MaskedSetting> masked,
                                                    std::string_view file);

}  // namespace corral::agent
