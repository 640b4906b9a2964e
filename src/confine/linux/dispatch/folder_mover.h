#pragma once

#include "confine/linux/dispatch/rename_calls.h"
#include "plan/plan.h"

namespace corral {

// An unprivileged overlay refuses to rename a folder that the host has. This rebuilds such a folder
// in the upper layer and lets the call go on. It works through the command's own mounts, with the
// command's ids, so it can do nothing that the command could not.
RenameHelper folder_mover(const Plan& plan);

}  // namespace corral
