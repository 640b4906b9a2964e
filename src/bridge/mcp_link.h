#pragma once

// The supervisor's link to the process that runs one MCP server. That process is started afresh and
// reads the server's token by itself, so the supervisor need not keep it.

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/channel.h"
#include "bridge/host_programs.h"
#include "plan/bridges.h"

namespace corral::bridge {

// corral's first word. The server's name follows, then its settings file, the project, its hosts
// between spaces, and each path that the agent can write.
inline constexpr std::string_view kMcpHostCommand = "__mcp";

// Its end of the link. It sends any message once it is ready, and later what the user is to be
// told. Each time that the agent starts the server, it is sent a stream, a socket for errors and a
// pipe for the exit status.
inline constexpr int kMcpLinkFd = 3;

class McpLink {
 public:
  // Throws if the server could not be run.
  McpLink(const std::string& name, const plan::Plan& plan, const HostPrograms& programs);
  McpLink(const McpLink&) = delete;
  McpLink& operator=(const McpLink&) = delete;
  ~McpLink();

  // Returns the pipe for read_mcp_status().
  [[nodiscard]] Fd connect(const Fd& stream, const Fd& errors) const;

  // Waits for its sandboxes to end. Returns what the user is to be told.
  std::vector<std::string> finish();

 private:
  Channel link_;
  pid_t host_ = 0;
};

// Nothing while the server runs.
std::optional<int> read_mcp_status(const Fd& status);

using McpLinks = std::map<std::string, McpLink>;  // by service

// Before the run's secrets are erased from the environment, as a server may refer to one. Throws to
// refuse the launch.
McpLinks start_mcp_servers(const plan::Plan& plan);

}  // namespace corral::bridge
