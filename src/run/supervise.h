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

// What a caller may add to a run. Each must outlive it.
struct RunOptions {
  bool quiet = false;
  std::function<void(const record::StoredRun&)> on_record;
  const Channel* console = nullptr;  // the link that detach() gives
  network::StartedGateway* gateway = nullptr;
  EditorBridge* editor = nullptr;
  const Creation* creation = nullptr;
  const policy::Policy* policy =
      nullptr;  // the plan's; without it the run can gain no path or port
};

// Runs the plan from launch to the last message, and returns corral's exit status.
int supervise(plan::Plan plan, const RunOptions& options);

}  // namespace corral::run
