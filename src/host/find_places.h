#pragma once

#include "plan/places.h"

namespace corral {

Places find_places();

// Remembers whether the project is a repository at this launch. If a sandbox then makes it one,
// that does not widen a later run in a subfolder.
void note_repository(const Places& places);

}  // namespace corral
