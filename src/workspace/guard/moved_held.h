#pragma once

// Held files follow a project that is renamed between runs.

#include "host/places.h"

namespace corral {

inline constexpr const char* kHeldOwnerName = "held-owner.v1";  // in the project's state folder

// Records which folder the project's held files belong to.
void note_owner_of_held(const Places& places);

// Takes over the files that were held while this project's folder had another path.
void adopt_moved_held(const Places& places);

}  // namespace corral
