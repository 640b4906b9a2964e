#include "confine/linux/cores.h"

#include <cerrno>

namespace corral {

ParentsCore::ParentsCore() {
  // Not sched_getcpu(), whose answer is stale in a descendant of vfork().
  unsigned core = 0;
  if (getcpu(&core, nullptr) < 0 || sched_getaffinity(0, sizeof allowed_, &allowed_) < 0) return;
  others_ = allowed_;
  CPU_CLR(core, &others_);
}

bool ParentsCore::vacate(pid_t child) const {
  if (CPU_COUNT(&others_) == 0 || sched_setaffinity(child, sizeof others_, &others_) < 0)
    return true;
  return sched_setaffinity(child, sizeof allowed_, &allowed_) == 0 || errno == ESRCH;
}

}  // namespace corral
