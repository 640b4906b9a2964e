#pragma once

#include "base/channel.h"
#include "base/event_loop.h"

namespace corral::sandbox {

// init's end of sandbox/guard_link.h, once it is in the sandbox's root.
class GuardService {
 public:
  // Returns when the guard has laid its covers. Without a channel it does nothing.
  GuardService(Channel guard, EventLoop& loop);

 private:
  void serve();

  Channel guard_;
  Fd copies_;
  EventLoop::Wait requests_;
};

// Once the run has ended. The supervisor ends init after the guard's last sweep, so that init is
// still there to note the time if corral is killed before that.
[[noreturn]] void outlive_sweep();

// Kills all that is inside, and tells a later sweep when that was.
[[noreturn]] void end_without_supervisor();

}  // namespace corral::sandbox
