#pragma once

#include "base/fd.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// Puts the plan's filter on this process and tries it. Returns the listener for its notifications,
// if any call needs the supervisor. connect() does unless the kernel `redirects` connections.
Fd install_seccomp(const plan::LaunchSpec& spec, bool redirects);

// The same families of calls, with namespaces, mounts and netfilter. No call waits.
void install_engine_seccomp(const plan::LaunchSpec& spec);

// Only its refusals: gVisor has no notifications, and its own calls meet the whole filter.
void install_seccomp_in_gvisor(const plan::LaunchSpec& spec);

}  // namespace corral::sandbox
