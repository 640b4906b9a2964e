#pragma once

#include <functional>

#include "plan/plan.h"
#include "record/store.h"

namespace corral {

// Runs the plan from launch to the last message, and returns corral's exit status.
int supervise(Plan plan, bool quiet, const std::function<void(const StoredRun&)>& on_record = {});

}  // namespace corral
