#pragma once

#include <set>

#include "plan/launch_spec.h"

namespace corral::terminal {

// The descriptors beyond the standard three that corral inherited and that the command's words
// name, as the /dev/fd/63 of a shell's <(...) does. Throws if the sandbox cannot be given any.
std::set<int> named_descriptors(const plan::LaunchSpec& spec);

}  // namespace corral::terminal
