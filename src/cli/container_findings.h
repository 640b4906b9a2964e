#pragma once

#include <vector>

#include "host/diagnosis.h"

namespace corral::cli {

// For `corral doctor`: what --containers and --image lack here. Both are optional, so these are
// notes at most.
std::vector<host::Finding> examine_container_tools();

}  // namespace corral::cli
