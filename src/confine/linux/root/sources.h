#pragma once

#include <vector>

#include "base/fd.h"
#include "plan/plan.h"

namespace corral {

// For each of the plan's mounts that comes from the host, a detached and restricted copy. init does
// this for a user. The supervisor does it for root, as only it may map owners.
std::vector<Fd> open_sources(const Plan& plan);

}  // namespace corral
