#pragma once

#include <string>
#include <vector>

#include "plan/host_facts.h"

namespace corral {

// The user's identity, harmless settings and global ignore list, for the git folder given.
// `writable` lists what a sandbox could have written.
GitSettings read_git_settings(const Places& places, const std::string& git_folder,
                              const std::vector<std::string>& writable);

}  // namespace corral
