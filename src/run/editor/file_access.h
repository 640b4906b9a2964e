#pragma once

#include <string>

#include "editor/link.h"
#include "plan/plan.h"

namespace corral::run {

// What the sandbox has of the file that an editor would open under this path, which may be hostile.
editor::Access editor_access(const plan::Plan& plan, const std::string& path);

}  // namespace corral::run
