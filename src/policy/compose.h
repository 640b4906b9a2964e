#pragma once

#include <span>
#include <string_view>

#include "policy/agents.h"
#include "policy/layer.h"
#include "policy/policy.h"

namespace corral::policy {

// The defaults and then each layer in turn, as one layer: lists add up, single values are replaced.
Layer merge_layers(std::span<const Layer> layers);

// The policy for a command, with what its agent and its secrets need. `program` is the command's
// first word, or empty. Throws if the layers contradict each other or leave the agent no host.
Policy compose_policy(std::span<const Layer> layers, std::string_view program,
                      const AgentLookup& agents = {});

}  // namespace corral::policy
