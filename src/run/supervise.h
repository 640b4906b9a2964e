#pragma once

#include <functional>

#include "base/channel.h"
#include "plan/plan.h"
#include "record/store.h"

namespace corral {

class StartedGateway;

// Runs the plan from launch to the last message, and returns corral's exit status. `console` is
// the link that detach() gives.
int supervise(Plan plan, bool quiet, const std::function<void(const StoredRun&)>& on_record = {},
              const Channel* console = nullptr, StartedGateway* gateway = nullptr);

}  // namespace corral
