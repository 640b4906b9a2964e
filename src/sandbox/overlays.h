#pragma once

#include <string>

#include "plan/launch_spec.h"

namespace corral::sandbox {

// Why the folder cannot be staged by an overlay in `folder.overlay`, or nothing if it can. It may
// try one, which leaves litter in work/.
std::string overlay_obstacle(const plan::Identity& identity, const plan::StagedFolder& folder);

}  // namespace corral::sandbox
