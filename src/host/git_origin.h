#pragma once

// A checkout's origin decides what --branch grants, and a sandbox can change it. So the one that a
// project had before its first run is noted, and only `corral trust` accepts another.

#include <optional>
#include <string>

#include "host/locations.h"
#include "policy/policy.h"

namespace corral::host {

// To be called before a launch. It does nothing if there is a note already.
void note_origin(const Locations& locations);

// Returns the origin if it differed from the note.
std::optional<std::string> trust_origin(const Locations& locations);

// Grants the repository that --repo names or, for --branch alone, the project's origin. Throws.
void settle_repository(policy::Policy& policy, const Locations& locations);

}  // namespace corral::host
