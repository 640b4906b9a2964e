#pragma once

#include <string>
#include <vector>

namespace corral::run {

// The other end of bridge/mcp_link.h: runs one MCP server, in a new sandbox for each connection.
int host_mcp_server(const std::vector<std::string>& words);

}  // namespace corral::run
