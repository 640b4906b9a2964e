#include <algorithm>
#include <csignal>

#include "base/children.h"
#include "network/system_calls.h"

namespace corral::network {

int end_helper(pid_t helper) {
  kill(helper, SIGKILL);
  return std::max(0, wait_for_child(helper));
}

}  // namespace corral::network
