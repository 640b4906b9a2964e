#pragma once

// What a launch may be given, but a run that is under way may not gain. Each throws the reason.

#include "base/resolved_path.h"
#include "plan/plan.h"

namespace corral::run {

// A live grant lifts no denial, though at launch the longer or later rule would win.
void refuse_denied_grant(const policy::Policy& policy, const policy::FileRule& grant,
                         const ResolvedPath& where);

// What the run's limits and secrets took for granted at its launch.
void refuse_unforeseen_grant(const plan::Plan& plan, const std::string& path, bool writable);

}  // namespace corral::run
