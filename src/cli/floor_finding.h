#pragma once

#include <optional>

#include "host/diagnosis.h"

namespace corral::cli {

// For doctor: what the machine's floor holds, or why it stops every launch.
std::optional<host::Finding> examine_floor();

}  // namespace corral::cli
