#pragma once

// What each coding agent needs, from profiles/agents.

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded.h"
#include "policy/network.h"
#include "policy/suggest.h"

namespace corral {

struct AgentProfile {
  std::vector<NetworkRule> api_hosts;    // it needs one of them; its keys go to these
  std::vector<NetworkRule> login_hosts;  // it can work without them
  std::vector<std::string> keys;         // variables that hold a credential
  std::vector<std::string> pass;
  std::map<std::string, std::string> set;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> home_files;
  Origin origin;
};

std::span<const EmbeddedFile> agent_profiles();
Names agent_names();
bool has_profile(std::string_view name);

// Throws, with the way to run it, for a well-known agent that has no profile.
void refuse_unprofiled_agent(std::string_view name, std::string_view where = "");

// Throws unless the agent has a profile.
void check_agent(const Setting<std::string>& name);

AgentProfile read_agent_profile(const Setting<std::string>& name);

}  // namespace corral
