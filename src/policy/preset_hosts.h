#pragma once

#include <string>
#include <vector>

namespace corral::policy {

// The host of each rule of each preset, as it is written there.
std::vector<std::string> preset_hosts();

}  // namespace corral::policy
