#pragma once

// --sign and --git-ssh. The user's own git says which programs, keys and remotes they mean.

#include <string>
#include <vector>

#include "bridge/host_programs.h"
#include "bridge/run_folder.h"
#include "plan/bridges.h"

namespace corral::bridge {

// Adds their services, and writes the settings that lead the sandbox's git to them. Returns what
// the user is to be told. Throws to refuse the launch.
std::vector<Error> add_git_services(const plan::Plan& plan, const HostPrograms& programs,
                                    const BridgeFolder& folder, plan::HostTools& services);

}  // namespace corral::bridge
