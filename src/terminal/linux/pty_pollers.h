#pragma once

#include <string>
#include <vector>

namespace corral::terminal {

// The descriptors that a thread is waiting to read, given its folder in /proc.
std::vector<int> awaited_by(const std::string& task);

}  // namespace corral::terminal
