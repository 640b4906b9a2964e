#pragma once

// A detached run is an ordinary one, on a terminal that a process of its own holds:
//
//   corral --detach    shows what is said during the launch, prints the run's id and exits
//   └── console        holds the pty and the latest output; ends with the run
//       └── the supervisor

#include <functional>

#include "base/channel.h"
#include "record/store.h"

namespace corral::terminal {

// Calls `run` in the new supervisor, with its link to the console. Returns 0 once the run has
// started, or else the status with which it ended. No other thread may exist.
int detach(const std::function<int(const Channel& console)>& run, bool quiet);

// In that supervisor, after the launch and before any of the command's output is relayed.
void announce_start(const Channel& console, const record::StoredRun& run);

}  // namespace corral::terminal
