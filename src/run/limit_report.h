#pragma once

#include "base/error.h"
#include "plan/limits.h"
#include "sandbox/outcome.h"

namespace corral {

// Which limit a run hit, and how to raise it. `outcome.limit` is set.
Error explain_limit(const Outcome& outcome, const Limits& limits);

}  // namespace corral
