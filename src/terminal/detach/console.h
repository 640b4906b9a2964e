#pragma once

#include <sys/types.h>

#include "base/channel.h"

namespace corral::terminal {

// The process that stands in for the user's terminal while a run is detached. It keeps the latest
// output, serves one viewer at a time, and stores the output when the run has ended.
struct ConsoleSetup {
  Fd master;  // of the supervisor's terminal
  pid_t supervisor_pid = 0;
  Channel supervisor;
  Channel launcher;  // the first viewer, until the run has started
};

// Returns when the supervisor has ended.
void serve_console(ConsoleSetup setup);

}  // namespace corral::terminal
