#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace corral {

// Handles one path, and gives those that are to follow.
using WalkStep = std::function<std::vector<std::string>(const std::string& path)>;

// Takes the step for each path, on several threads once there prove to be many. All have ended when
// it returns or throws. 0 threads means one for each core.
void walk_in_parallel(std::vector<std::string> paths, const WalkStep& step,
                      std::size_t threads = 0);

}  // namespace corral
