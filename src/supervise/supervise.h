#pragma once

#include "plan/plan.h"

namespace corral {

// Runs the plan from launch to the last message, and returns corral's exit status.
int supervise(Plan plan, bool quiet);

}  // namespace corral
