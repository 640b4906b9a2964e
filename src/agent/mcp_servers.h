#pragma once

// The MCP servers that a user's settings start by a command, in the spelling of any agent.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/json_fields.h"
#include "host/environment.h"
#include "protocol/value_tree.h"

namespace corral::agent {

// Each place that defines it, the most specific first. `projects` may each have their own.
std::vector<FieldPath> find_mcp_server(const protocol::ValueTree& settings, const std::string& name,
                                       const std::vector<std::string>& projects);

// Leaves nothing of how it was started, and has the agent start `program NAME` in its place.
void replace_mcp_command(protocol::ValueTree& settings, const FieldPath& place,
                         const std::string& program);

struct McpCommand {
  std::vector<std::string> words;
  host::Environment environment;
  std::string folder;  // or empty
};

// With the variables that it refers to filled in. Throws if one is not set.
McpCommand read_mcp_command(const protocol::ValueTree& server, const host::Environment& host);

}  // namespace corral::agent
