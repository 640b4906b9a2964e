#pragma once

#include <sys/types.h>

#include <string>

#include "plan/resolved_path.h"

namespace corral {

FileKind kind_of_mode(mode_t mode);

// Follows an absolute path as the kernel would, and notes each link on the way.
ResolvedPath resolve(const std::string& path);

}  // namespace corral
