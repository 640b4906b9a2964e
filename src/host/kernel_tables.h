#pragma once

// What Linux says of this process's mounts and cgroup.

#include <string>
#include <string_view>
#include <vector>

namespace corral::host {

std::vector<std::string> mount_points_in(std::string_view mountinfo);
std::vector<std::string> own_mount_points();

// The path from the top of cgroup v2. Empty without one, or if it is outside this namespace's top.
std::string cgroup_in(std::string_view listing);
std::string own_cgroup();

}  // namespace corral::host
