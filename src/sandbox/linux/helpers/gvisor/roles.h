#pragma once

#include <csignal>
#include <string>

#include "plan/launch_spec.h"

namespace corral::sandbox {

// Starts runsc, and stands for the command towards init: it takes its signals and ends as it does.
int stand_outside_gvisor(const std::string& runsc);

// Pid 1 within gVisor.
int be_init_inside_gvisor(plan::LaunchSpec spec, const std::string& helper);

// Blocks every signal, and gives that set.
sigset_t block_all_signals();

}  // namespace corral::sandbox
