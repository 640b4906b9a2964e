#pragma once

#include <linux/filter.h>

#include <vector>

#include "plan/launch_spec.h"

namespace corral::sandbox {

// A part of the seccomp filter that answers a chown to any other user or group with EPERM, as the
// host does. The kernel would say EINVAL, since no other id is mapped, and fakeroot, tar and cp
// forgive only EPERM.
std::vector<sock_filter> refuse_foreign_owners(const plan::Identity& identity);

}  // namespace corral::sandbox
