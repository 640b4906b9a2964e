#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "plan/limits.h"
#include "sandbox/linux/init/limits/cgroup_files.h"

namespace corral::sandbox {

// A cgroup for one run, which the supervisor makes and removes.
class Cgroup {
 public:
  static std::unique_ptr<Cgroup> make(const host::CgroupOffer& offer,
                                      const policy::Resources& resources);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  [[nodiscard]] CgroupFiles open_files() const;

 private:
  Cgroup() = default;

  void step_aside();
  void step_back() const;
  void create();
  void set_limits(const policy::Resources& resources);

  std::string parent_;
  std::string name_;
  bool must_step_back_ = false;
  bool holds_swap_ = false;
  Fd folder_;  // locked while the run lasts
};

}  // namespace corral::sandbox
