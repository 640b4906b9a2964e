#pragma once

#include <string>
#include <vector>

#include "editor/inside/terminals.h"

namespace corral::editor {

// Starts an agent of the Agent Client Protocol, answers its requests for files and terminals, and
// passes the rest between it and the standard streams. It runs in the sandbox and enforces nothing.
// Returns the agent's exit status.
int host_agent(const std::vector<std::string>& command, const Execute& execute);

}  // namespace corral::editor
