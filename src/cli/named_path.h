#pragma once

#include <string>
#include <string_view>

#include "base/resolved_path.h"

namespace corral::cli {

// Where a path on the command line leads. Throws if it passes a link that a sandbox could have left
// there, to have corral read or overwrite what that leads to. `flag` begins the error.
ResolvedPath resolve_named_path(const std::string& name, std::string_view flag = {});

}  // namespace corral::cli
