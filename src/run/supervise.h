#pragma once

#include <functional>

#include "base/channel.h"
#include "plan/plan.h"
#include "record/store.h"
#include "run/creation.h"

namespace corral::network {
class StartedGateway;
}  // namespace corral::network

namespace corral::run {

class EditorBridge;

// Runs the plan from launch to the last message, and returns corral's exit status. `console` is
// the link that detach() gives. Without the plan's `policy`, the run can gain no path or port.
int supervise(plan::Plan plan, bool quiet,
              const std::function<void(const record::StoredRun&)>& on_record = {},
              const Channel* console = nullptr, network::StartedGateway* gateway = nullptr,
              EditorBridge* editor = nullptr, const Creation* creation = nullptr,
              const policy::Policy* policy = nullptr);

}  // namespace corral::run
