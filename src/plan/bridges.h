#pragma once

// A bridge is one thing that the supervisor does outside on the command's behalf.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace corral::plan {

// These get their content at the launch. On macOS they then become the host's own paths.
inline constexpr const char* kBridgeFolder = "/run/corral/bridge";
inline constexpr const char* kBridgeFiles = "/run/corral/bridge/files";
inline constexpr const char* kBridgeSocket = "/run/corral/bridge/socket";
inline constexpr const char* kBridgeProgram = "/run/corral/bridge/corral";

// The source of `sign` when it is the user's remembered answer.
inline constexpr const char* kSigningAnswer = "your answer";

// The words of a program on the host, by the name under which it is asked for.
using HostTools = std::map<std::string, std::vector<std::string>>;

struct McpServer {
  std::vector<std::string> hosts;
  std::string file;  // of the user's settings; empty if none defines the server
  policy::Origin origin;
};

struct BridgeSpec {
  std::optional<policy::Origin> sign;
  std::optional<policy::Origin> git_ssh;
  std::vector<std::string> branches;  // if there are any, a push may change no other
  std::map<std::string, McpServer> mcp;
  bool copies = false;
  bool images = false;
  bool links = false;

  // `corral verify` puts its decoys here. In a run they are found at the launch, or when needed.
  HostTools services;       // that the command may ask for
  HostTools desktop_tools;  // "copy", "paste" and "open", which only the user sets off

  [[nodiscard]] bool takes_requests() const {
    return sign || git_ssh || links || !mcp.empty() || !services.empty();
  }
};

// Once the environment is planned, and before the home's files are.
void plan_bridges(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
