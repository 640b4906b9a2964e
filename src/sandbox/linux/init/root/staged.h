#pragma once

#include <vector>

#include "base/fd.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// In init, which must be the one to mount an overlay, as its ids are the command's. It takes the
// overlays' parts from the end of open_sources(), and fills in the mounts that show them.
void mount_staged(const plan::LaunchSpec& spec, std::vector<Fd>& sources);

}  // namespace corral::sandbox
