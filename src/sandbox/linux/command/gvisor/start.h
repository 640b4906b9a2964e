#pragma once

// runsc runs inside the usual sandbox, which so enforces the plan on gVisor as a whole:
//
//   init ── corral-gvisor outside ── runsc ── gVisor's kernel ── corral-gvisor inside ── the
//   command

#include "plan/launch_spec.h"

namespace corral::sandbox {

// The limits that bind gVisor itself. It needs a descriptor for each file of every process, so
// `max_fds` is set within it.
plan::Limits limits_around_gvisor(plan::Limits limits);

// In init, inside the new root: a cover that it puts back must reach runsc's mount namespaces too.
void share_mounts_with_gvisor();

// In the command's process, with every lock set. Makes runsc's namespace and bundle, and executes
// the helper.
[[noreturn]] void execute_gvisor(const plan::LaunchSpec& spec);

}  // namespace corral::sandbox
