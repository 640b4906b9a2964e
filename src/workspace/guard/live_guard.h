#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "plan/guard.h"
#include "record/store.h"
#include "workspace/guard/sweep.h"

namespace corral {

// Live mode's guard for one run. Made before the command starts; if it goes without finish(), the
// next corral command sweeps for it.
class LiveGuard {
 public:
  // `overwhelmed` must end the command: it plants files faster than is worth holding.
  LiveGuard(const GuardPlan& plan, const std::string& state, const StoredRun& run, EventLoop& loop,
            std::function<void()> overwhelmed);
  LiveGuard(const LiveGuard&) = delete;
  LiveGuard& operator=(const LiveGuard&) = delete;
  ~LiveGuard();

  // When no process of the run is left. It lists the changes under `folder`, unless that is empty.
  SweepResult finish(const std::string& folder);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace corral
