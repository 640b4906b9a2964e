#pragma once

// The one way to run a program such as git on files that a sandbox may have written.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "host/locations.h"

namespace corral::sandbox {

// The tool sees the system's folders, an empty home and the paths named here. It has no network,
// and of the user's environment only the part of PATH that no sandbox could write.
struct ToolRequest {
  std::vector<std::string> command;
  std::string start_folder = "/";
  std::vector<std::string> readable;  // absolute, existing and free of links
  std::vector<std::string> writable;
  std::map<std::string, std::string> environment;
  std::string input;
  std::size_t max_output = 64 << 20;
  std::chrono::seconds timeout{300};
  std::uint64_t max_disk = 0;  // if set, the tool is killed when it has stored more
};

// All of it is hostile text.
struct ToolResult {
  int status = 0;  // as a shell gives it: 127 if the program is not installed
  std::string output;
  std::string errors;  // the first 64KB
};

// Blocks, for about one launch more than the tool takes. It forks, so it may be called while
// threads exist. Throws if the sandbox cannot be made, or past `max_output` or `timeout`.
ToolResult run_confined(const host::Locations& locations, const ToolRequest& request);

}  // namespace corral::sandbox
