#pragma once

#include <string>

#include "plan/resolved_path.h"

namespace corral {

// Follows an absolute path as the kernel would, and notes each link on the way.
ResolvedPath resolve(const std::string& path);

}  // namespace corral
