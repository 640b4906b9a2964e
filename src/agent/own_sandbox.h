#pragma once

// An agent's own sandbox cannot start within corral's. So it is turned off, and corral forbids in
// its place what the user had it forbid.

#include <string>
#include <string_view>
#include <vector>

#include "agent/agent_home.h"
#include "agent/setup_references.h"
#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

using CommandLine = std::vector<std::string>;

// The command if it starts the agent itself, and not a shell, say. Else nothing.
CommandLine agents_own_command(const policy::Agent& agent, const CommandLine& command);

// Only ever narrows the policy, so a project's settings count too.
void keep_agents_restrictions(policy::Policy& policy, const host::Locations& locations,
                              const host::Environment& host, const CommandLine& command);

// Changes the arguments that would turn it on. The profile sees to the settings.
void turn_own_sandbox_off(const policy::Policy& policy, host::HostFacts& host,
                          const AgentHome& home, SetupReferences& references, CommandLine command);

// A script that does the same for an agent that a shell inside starts. Empty if it needs none.
std::string inner_launcher(const policy::Agent& agent, const host::Locations& locations);

// For the two agents that have more to it, each in a file of its own.

void keep_claude_restrictions(policy::Policy& policy, const host::Locations& locations,
                              const AgentHome& home, const CommandLine& command);
void keep_codex_restrictions(policy::Policy& policy, const host::Locations& locations,
                             const AgentHome& home, const CommandLine& command);
void turn_claude_sandbox_off(const policy::Agent& agent, const host::Locations& locations,
                             SetupReferences& references, CommandLine& command);
void turn_codex_sandbox_off(const AgentHome& home, CommandLine& command);

// The KEY=VALUE after Codex's -c.
protocol::ValueTree parse_codex_override(std::string_view assignment);

// Adds the rule if the absolute path or glob lies in the project. The rest is out of reach anyway.
void restrict_project(policy::Policy& policy, const host::Locations& locations,
                      policy::Access access, std::string_view pattern,
                      const policy::Origin& origin);

}  // namespace corral::agent
