#pragma once

// A checkout's remotes decide what --git-ssh grants, and a sandbox can add and change them. So
// those that a project had before its first run are noted, and only `corral trust` accepts others.

#include <string>
#include <vector>

#include "host/locations.h"

namespace corral::host {

// "remote.NAME.url=URL" and the same for pushurl, as the repository's own config has them.
std::vector<std::string> present_remotes(const Locations& locations);
std::vector<std::string> noted_remotes(const Locations& locations);

// Notes the present ones, and returns those that were not noted before.
std::vector<std::string> trust_remotes(const Locations& locations);

}  // namespace corral::host
