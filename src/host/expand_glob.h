#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/resolved_path.h"

namespace corral::host {

enum class GlobUse {
  Grant,  // passes over links and folders that cannot be read
  Cover,  // takes a link's target, and the whole of a folder that cannot be read
};

// What matches under `folder` now. It enters no link. Throws past 2,000,000 entries.
std::vector<ResolvedPath> expand_glob(const std::string& folder, std::string_view glob,
                                      GlobUse use);

}  // namespace corral::host
