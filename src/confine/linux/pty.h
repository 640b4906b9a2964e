#pragma once

#include "confine/command_streams.h"

namespace corral {

struct Pty {
  Fd master;
  Fd command_side;
};

// In init, which leads a session: a terminal from the sandbox's own /dev/pts, to control it.
Pty open_controlling_pty(const CommandStreams::Terminal& like);

}  // namespace corral
