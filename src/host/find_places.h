#pragma once

#include "plan/places.h"

namespace corral {

Places find_places();

}  // namespace corral
