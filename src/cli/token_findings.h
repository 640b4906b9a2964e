#pragma once

#include <vector>

#include "host/diagnosis.h"

namespace corral::cli {

// For doctor: what GitHub tells of each token that the user's settings or login would supply.
std::vector<host::Finding> examine_tokens();

}  // namespace corral::cli
