#include <sys/prctl.h>

#include <csignal>

#include "verify/child.h"

namespace corral::verify {

void tie_to_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

}  // namespace corral::verify
