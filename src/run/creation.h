#pragma once

#include <string>

#include "base/channel.h"

namespace corral::run {

// What makes a run one of `corral create`: it has no command and no streams of its own.
struct Creation {
  const Channel& creator;  // is sent a SandboxLink's greeting once the run has started
  bool is_kept = true;     // otherwise it is discarded when that link closes
  std::string snapshot;    // the folder of the one that it forks, if any
};

}  // namespace corral::run
