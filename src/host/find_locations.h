#pragma once

#include "host/locations.h"

namespace corral::host {

Locations find_locations();

// One of corral's other programs, by this one's path.
std::string helper_program(std::string_view name);

// The same places, for another project.
Locations with_project(Locations locations, const std::string& project);

// A short, readable file name that differs for each path.
std::string state_name(const std::string& project);

// Remembers whether the project is a repository at this launch. If a sandbox then makes it one,
// that does not widen a later run in a subfolder.
void note_repository(const Locations& locations);

// A run may have made this folder a repository. Unless that lies within another, it would widen a
// later run in a subfolder in the same way.
void doubt_repository(const Locations& locations, const std::string& folder);

}  // namespace corral::host
