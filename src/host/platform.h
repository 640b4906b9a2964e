#pragma once

// What each platform finds out in its own way.

#include <string>

namespace corral {

std::string own_program();

}  // namespace corral
