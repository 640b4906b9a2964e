#pragma once

#include "host/places.h"

namespace corral {

Places find_places();

// The same places, for another project.
Places with_project(Places places, const std::string& project);

// A short, readable file name that differs for each path.
std::string state_name(const std::string& project);

// Remembers whether the project is a repository at this launch. If a sandbox then makes it one,
// that does not widen a later run in a subfolder.
void note_repository(const Places& places);

// A run may have made this folder a repository. Unless that lies within another, it would widen a
// later run in a subfolder in the same way.
void doubt_repository(const Places& places, const std::string& folder);

}  // namespace corral
