#pragma once

#include <vector>

#include "sandbox/leftovers.h"

namespace corral::sandbox {

// The spawner's process name. Another process that takes it only loses its time to finish.
inline constexpr const char* kSpawnerName = "corral-spawner";

// In pid 1: every other process but the spawner and the engine's, the oldest first.
std::vector<NamedProcess> processes_left_inside();

}  // namespace corral::sandbox
