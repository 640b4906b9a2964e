#pragma once

// Beside a project at the top of /tmp lies the sandbox's own /tmp, which ends with the run.

#include <optional>

#include "base/error.h"
#include "plan/plan.h"
#include "sandbox/activity.h"
#include "workspace/guard/file_state.h"

namespace corral::run {

// Copies what was left there into the project's state folder, and says how to fetch it. No process
// of the run may be left.
std::optional<Error> keep_temporary_strays(const plan::Plan& plan, const sandbox::Activity& sandbox,
                                           workspace::FileMoment start);

}  // namespace corral::run
