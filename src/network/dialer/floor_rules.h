#pragma once

// How a rule compares with the widest network that the machine's floor allows.

#include <vector>

#include "policy/floor.h"

namespace corral::network {

// Whether the floor allows all that the rule does. Where that is hard to tell, as between two
// globs of paths, the answer is no. A null floor allows everything.
bool is_within_floor(const policy::NetworkRule& rule, const policy::Floor* floor);

// Rules that allow only what both allow: the rule itself if it is within the floor.
std::vector<policy::NetworkRule> parts_within_floor(const policy::NetworkRule& rule,
                                                    const policy::Floor* floor);

// For a rule that is not within the floor.
Error beyond_floor(const policy::NetworkRule& rule, const policy::Floor& floor);

}  // namespace corral::network
