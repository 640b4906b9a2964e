#include "worker/confine.h"

#include "base/macos/process.h"
#include "base/macos/sandbox_calls.h"

namespace corral::worker {

void confine_worker() {
  refuse_debuggers();
  enter_seatbelt("(version 1) (deny default)");
}

}  // namespace corral::worker
