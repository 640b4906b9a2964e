#pragma once

#include "plan/launch_spec.h"

namespace corral::plan {

// Under --review the project's mounts lead to a copy, which Seatbelt cannot show at the project's
// path. So the command works at the copy's, under the same rules, and the project is read-only.
void work_in_copy(LaunchSpec& spec);

}  // namespace corral::plan
