#pragma once

#include <vector>

#include "host/diagnosis.h"

namespace corral {

// For doctor: what GitHub tells of each token that the user's settings or login would supply.
std::vector<Finding> examine_tokens();

}  // namespace corral
