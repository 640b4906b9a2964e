#pragma once

#include "sandbox/command_streams.h"

namespace corral::sandbox {

// The sandbox's own /dev/pts, not attached yet.
Fd make_terminal_file_system();

Pty open_pty(const Fd& file_system);

// In init, which leads a session. Only a child forked afterwards is controlled by it too.
Pty open_controlling_pty(const Fd& file_system, const CommandStreams::Terminal& like);

}  // namespace corral::sandbox
