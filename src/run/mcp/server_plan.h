#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace corral::run {

// What the agent's run says of a server.
struct McpRequest {
  std::string name;
  std::string file;
  std::string project;
  std::vector<std::string> hosts;
  std::vector<std::string> writable;  // by the agent
};

// A run of its own, with the server's real variables, and no file that the agent can write.
plan::Plan plan_mcp_server(const McpRequest& request);

}  // namespace corral::run
