// The processes of a run. macOS has nothing like a pid namespace, so they are found one by one.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "base/fd.h"

namespace corral::sandbox {

class Members {
 public:
  explicit Members(std::string run_folder) : run_folder_(std::move(run_folder)) {}

  // Most calls ask only about processes that are new since the last, or were members then.
  std::vector<pid_t> list();

  // Whether one of them made this connection to a listener of corral's.
  bool made(const Fd& accepted);

  // Returns when none is left. False if some would not die.
  bool kill_all();

 private:
  std::string run_folder_;
  std::set<pid_t> strangers_;
  unsigned listings_ = 0;
};

}  // namespace corral::sandbox
