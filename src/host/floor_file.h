#pragma once

#include <memory>

#include "host/locations.h"
#include "policy/floor.h"

namespace corral::host {

// Null if the machine has no floor. Throws if its file is damaged, unreadable or not root's alone.
std::shared_ptr<const policy::Floor> find_floor(const Locations& locations);

}  // namespace corral::host
