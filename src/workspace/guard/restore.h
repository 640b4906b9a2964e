#pragma once

// Puts held files into the project, once the user accepts them.

#include <cstddef>
#include <vector>

#include "host/locations.h"
#include "workspace/guard/held.h"

namespace corral::workspace {

// Restores the files, and of several versions of one the last. It follows no link, and replaces
// nothing that has changed since: it reports each such file, and gives how many there were. If the
// user has named them, it merges with such a change, and makes again a file that has gone.
std::size_t restore_held(std::vector<HeldFile> files, const host::Locations& locations,
                         bool are_named);

}  // namespace corral::workspace
