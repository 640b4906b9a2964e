#pragma once

#include <map>
#include <string>

namespace corral::host {

// What an agent starts in the place of a server that --mcp names. It lies in plan::kBridgeFiles.
inline constexpr const char* kMcpStub = "/run/corral/bridge/files/mcp";

struct BridgeFacts {
  std::map<std::string, std::string> mcp_files;  // the user's file that defines each server
};

}  // namespace corral::host
