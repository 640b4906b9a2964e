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

}  // namespace corral
