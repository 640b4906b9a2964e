#pragma once

#include <optional>
#include <vector>

#include "confine/command_streams.h"
#include "confine/linux/limits/limiter.h"
#include "confine/linux/messages.h"
#include "confine/linux/sudo/layer_mounts.h"
#include "plan/plan.h"

namespace corral {

struct InitSetup {
  const Plan& plan;
  CommandStreams streams;
  InitLink supervisor;
  std::vector<Fd> sources;  // opened already if root launches
  Limiter& limiter;
  Channel late_covers;                // if the plan has any
  std::optional<LayerMounts> layers;  // under --sudo
};

// Pid 1 of the sandbox. It builds the root, starts the command and stays to reap, to keep the
// covers in place and to watch the limits. It keeps its capabilities in the sandbox's user
// namespace, which also puts it beyond the command's reach.
[[noreturn]] void become_init(InitSetup setup);

}  // namespace corral
