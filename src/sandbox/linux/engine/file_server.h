#pragma once

// Serves the sandbox's files to the engine, by FUSE. It has every lock of the command's, so it
// needs no rule of its own.

#include "base/channel.h"

namespace corral::sandbox {

inline constexpr const char* kFileServerName = "corral-files";

// In the command's process, once it is locked. Binds docker's socket, and leaves the server behind
// as a child of init.
void leave_file_server(const Channel& engine);

}  // namespace corral::sandbox
