#pragma once

// Where agents keep what they remember of one project.

#include <optional>
#include <string>
#include <string_view>

#include "agent/agent_home.h"
#include "host/locations.h"

namespace corral::agent {

// Claude Code's folder for a working folder, from the home. The name of one for a long path ends
// in a hash of its own, so that is looked for under `root`.
std::string claude_project_folder(std::string_view folder, const std::string& root);

// Both start at the home.
struct MemoryFolders {
  std::string on_host;
  std::string inside;
};

std::optional<MemoryFolders> find_project_memory(const policy::AgentProfile& profile,
                                                 const host::Locations& locations,
                                                 const AgentHome& home);

}  // namespace corral::agent
