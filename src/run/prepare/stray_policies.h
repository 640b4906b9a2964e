#pragma once

// Files that their author took for a policy, under a name or in a place that corral does not read.
// To pass one over would leave open what it denies.

#include <string>
#include <vector>

#include "host/locations.h"

namespace corral::run {

// Both throw, with the fix. `read` names the files that are in use, as bases perhaps.
void refuse_stray_project_policy(const host::Locations& locations,
                                 const std::vector<std::string>& read);
void refuse_stray_user_policy(const host::Locations& locations,
                              const std::vector<std::string>& read);

}  // namespace corral::run
