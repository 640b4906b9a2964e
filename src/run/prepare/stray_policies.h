#pragma once

// Files that their author took for a policy, under a name or in a place that corral does not read.
// To pass one over would leave open what it denies.

#include <string>
#include <vector>

#include "host/places.h"

namespace corral {

// Both throw, with the fix. `read` names the files that are in use, as bases perhaps.
void refuse_stray_project_policy(const Places& places, const std::vector<std::string>& read);
void refuse_stray_user_policy(const Places& places, const std::vector<std::string>& read);

}  // namespace corral
