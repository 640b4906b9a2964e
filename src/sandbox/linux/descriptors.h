#pragma once

#include <vector>

namespace corral::sandbox {

// Closes every descriptor above the standard three that is not in `kept`. For a process that will
// never run the destructors of what it inherited.
void close_all_but(std::vector<int> kept);

}  // namespace corral::sandbox
