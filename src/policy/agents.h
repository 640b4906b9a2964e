#pragma once

// Finding an agent's profile: corral's own from profiles/agents, then the user's additions.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/embedded.h"
#include "policy/agent_profile.h"
#include "policy/policy.h"
#include "policy/suggest.h"

namespace corral::policy {

// What the host has to say about agents. Left empty, it has no profile and no key.
struct AgentLookup {
  // The user's file for an agent, with the origin that its errors name.
  std::function<std::optional<Setting<std::string>>(std::string_view name)> own_profile;
  // Where the key is to be had, if anywhere. Only the source and its words count.
  std::function<std::optional<Secret>(const AgentProfile&, const AgentKey&)> find_key;
  // Points the profile's hosts and keys at the endpoints that the user has set up. It is given what
  // the policy says of variables and the settings file that the policy names, if any.
  std::function<void(AgentProfile&, const EnvPolicy&, const std::optional<Setting<std::string>>&)>
      find_endpoints;
};

std::span<const EmbeddedFile> agent_profiles();
Names agent_names();
bool has_profile(std::string_view name);

// The agent that a command of this name starts. Empty if there is none.
std::string agent_for_program(std::string_view name, const AgentLookup& lookup);

// Throws unless the agent has a profile.
void check_agent(const Setting<std::string>& name, const AgentLookup& lookup);

AgentProfile read_agent_profile(const Setting<std::string>& name, const AgentLookup& lookup);

}  // namespace corral::policy
