#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "plan/limits.h"

namespace corral {

// A cgroup for one run. The supervisor makes and removes it, and opens all that init will need:
// init may run under an id that has no rights there. Init itself stays outside, out of reach of the
// kernel's killing.
class Cgroup {
 public:
  static std::unique_ptr<Cgroup> make(const CgroupOffer& offer, const Resources& resources);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  [[nodiscard]] std::vector<int> descriptors() const;

  // As fork(), and then join() in the child.
  pid_t fork_into();
  void join() const;

  [[nodiscard]] bool holds_swap() const { return holds_swap_; }
  [[nodiscard]] bool ran_out_of_memory() const;
  [[nodiscard]] bool refused_a_process() const;
  [[nodiscard]] const Fd& cpu_stat() const { return cpu_stat_; }

 private:
  Cgroup() = default;

  void step_aside();
  void step_back() const;
  void create();
  void set_limits(const Resources& resources);
  void open_files();

  pid_t owner_ = 0;
  std::string parent_;
  std::string name_;
  bool must_step_back_ = false;
  bool holds_swap_ = false;
  bool born_inside_ = false;
  Fd folder_;  // locked while the run lasts
  Fd leaf_;
  Fd leaf_processes_;
  Fd memory_events_;
  Fd pids_events_;
  Fd cpu_stat_;
};

}  // namespace corral
