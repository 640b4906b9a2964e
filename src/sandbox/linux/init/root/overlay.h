#pragma once

#include <span>
#include <string_view>

#include "base/fd.h"

namespace corral::sandbox {

// An overlay that is not attached anywhere yet. The folders must lie on mounts that are attached in
// this mount namespace; `lower` has the topmost first. It never syncs, so `work` must be emptied
// before it is used again.
Fd new_overlay(std::span<const int> lower, int upper, int work, std::string_view what);

}  // namespace corral::sandbox
