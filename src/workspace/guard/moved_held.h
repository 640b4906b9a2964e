#pragma once

// Held files follow a project that is renamed between runs, or during one that is killed.

#include <string>

#include "host/locations.h"

namespace corral::workspace {

inline constexpr const char* kHeldOwnerName = "held-owner.v1";  // in the project's state folder

// Records which folder the project's held files belong to. `now` is where that lies by now.
void note_owner_of_held(const host::Locations& locations, const std::string& now);

// Takes over the files that were held while this project's folder had another path.
void adopt_moved_held(const host::Locations& locations);

}  // namespace corral::workspace
