#pragma once

// Removing what --sudo has stored.

#include <string>

#include "host/locations.h"

namespace corral::record {

// False if there were none. Throws while a run is live in the project.
bool remove_installs(const std::string& project_state);

// The trees that all projects share, but for those in use. The next launch makes them again.
void remove_shared_system(const host::Locations& locations);

// Removes each folder in `shared` on which no run holds a lock. The caller has locked `shared`.
void remove_unlocked_folders(int shared);

}  // namespace corral::record
