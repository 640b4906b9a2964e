#pragma once

#include <sys/types.h>

#include "base/fd.h"

namespace corral::sandbox {

// What init needs of the run's cgroup. The supervisor opens these files, as init may run under an
// id that has no rights there. init itself stays outside, out of reach of the kernel's killing.
struct CgroupFiles {
  Fd leaf;
  Fd leaf_processes;
  Fd memory_events;
  Fd pids_events;
  Fd cpu_stat;
  bool holds_swap = false;
  bool born_inside = false;

  // As fork(), and then join() in the child.
  pid_t fork_into();
  void join() const;

  [[nodiscard]] bool ran_out_of_memory() const;
  [[nodiscard]] bool refused_a_process() const;
};

}  // namespace corral::sandbox
