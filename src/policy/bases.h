#pragma once

#include <string>

#include "policy/paths.h"

namespace corral::policy {

// The file that `base:` names in the file at `child`.
std::string base_path(const Setting<std::string>& base, const std::string& child,
                      const Folders& folders);

}  // namespace corral::policy
