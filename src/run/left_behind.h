#pragma once

#include "plan/plan.h"

namespace corral::run {

// Names what did not come along in a line or two, unless the last launch like it named the same.
void report_left_behind(const plan::Plan& plan);

}  // namespace corral::run
