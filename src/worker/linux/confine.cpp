#include "worker/confine.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "sandbox/linux/command/filters/parts.h"

namespace corral::worker {

void confine_worker() {
  check(prctl(PR_SET_DUMPABLE, 0), "hide the worker's memory");
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  const sandbox::filters::Part code = sandbox::filters::worker_calls();
  const sock_fprog program{static_cast<unsigned short>(code.size()),
                           const_cast<sock_filter*>(code.data())};
  check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "install the seccomp filter");
}

}  // namespace corral::worker
