#pragma once

#include <vector>

#include "base/fd.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// For each of the plan's mounts that comes from the host, a detached and restricted copy. init does
// this for a user. The supervisor does it for root, as only it may map owners.
// After them come the host's folder and the store of each overlay, for mount_staged().
std::vector<Fd> open_sources(const plan::LaunchSpec& spec);

// A detached copy of the mount at `file`, restricted as the plan says.
Fd clone_for(const plan::Mount& mount, int file);

}  // namespace corral::sandbox
