#pragma once

#include "plan/limits.h"

namespace corral {

// Changes nothing: `explain` calls it too.
LimitFacts find_limit_facts();

}  // namespace corral
