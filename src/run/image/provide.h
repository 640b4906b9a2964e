#pragma once

#include "host/locations.h"
#include "policy/policy.h"

namespace corral::run {

// Both fill in `stored_image` if the policy has an image. The first fetches or builds it if need
// be, and the second leaves it unset if the store lacks it.
void provide_image(policy::Policy& policy, const host::Locations& locations, bool quiet);
void find_stored_image(policy::Policy& policy, const host::Locations& locations);

}  // namespace corral::run
