#pragma once

#include "plan/network.h"

namespace corral {

Environment host_environment();

}  // namespace corral
