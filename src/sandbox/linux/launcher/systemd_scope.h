#pragma once

#include <string>

namespace corral::sandbox {

// Has the service manager at `socket` move this process into a new delegated scope, and returns
// the scope's cgroup folder. The manager removes the scope when it is empty.
std::string enter_systemd_scope(const std::string& socket, const std::string& name);

}  // namespace corral::sandbox
