#pragma once

#include <string>
#include <vector>

#include "workspace/review/stage/review.h"

namespace corral::workspace {

// What is guarded though its name does not say so, relative to the project: where the host's git
// config and guarded links lead now, whether or not anything is there yet. They are looked for in
// the folders around `paths`, and added to those that the review noted at its launch.
std::vector<std::string> guarded_by_reference(const Review& review,
                                              const host::Locations& locations,
                                              const std::vector<std::string>& paths);

}  // namespace corral::workspace
