#pragma once

#include "plan/launch_spec.h"

namespace corral::sandbox {

// Replaces this process with the plan's command, or exits with 126 or 127 as a shell would.
[[noreturn]] void execute(const plan::CommandSpec& command);

}  // namespace corral::sandbox
