#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "policy/suggest.h"

namespace corral::run {

// The paths under `folder` that end in one of `names`, in any letter case, and are at most `depth`
// names long; those in `folder` itself at any length. It enters no link and no node_modules.
std::vector<std::string> find_named(const std::string& folder, const policy::Names& names,
                                    std::size_t depth);

}  // namespace corral::run
