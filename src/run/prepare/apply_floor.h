#pragma once

#include "policy/policy.h"

namespace corral::run {

// Gives the policy the denials and limits of its floor, if it has one, and cuts what corral derived
// down to the floor's network. Throws if the user asked for more than the floor allows, but for
// paths, which only a plan can judge. To do it again after a change to the policy is right.
void apply_floor(policy::Policy& policy);

}  // namespace corral::run
