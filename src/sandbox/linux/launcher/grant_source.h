#pragma once

#include "base/fd.h"
#include "plan/grant.h"

namespace corral::sandbox {

// The detached and restricted mount of a grant's path, for an init that no longer sees the host.
Fd open_grant_source(const plan::GrantSpec& grant);

}  // namespace corral::sandbox
