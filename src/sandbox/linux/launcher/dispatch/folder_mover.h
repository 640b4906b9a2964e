#pragma once

#include "plan/launch_spec.h"
#include "sandbox/linux/launcher/dispatch/rename_calls.h"

namespace corral::sandbox {

// An unprivileged overlay refuses to rename a folder that the host has. This rebuilds such a folder
// in the upper layer and lets the call go on. It works through the command's own mounts, with the
// command's ids, so it can do nothing that the command could not.
RenameHelper folder_mover(const plan::LaunchSpec& spec);

}  // namespace corral::sandbox
