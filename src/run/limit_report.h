#pragma once

#include "base/error.h"
#include "plan/limits.h"
#include "sandbox/outcome.h"

namespace corral::run {

// Which limit a run hit, and how to raise it. `outcome.limit` is set.
Error explain_limit(const sandbox::Outcome& outcome, const plan::Limits& limits);

}  // namespace corral::run
