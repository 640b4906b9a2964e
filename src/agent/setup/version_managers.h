#pragma once

#include "agent/setup/grants.h"
#include "agent/setup/user_files.h"

namespace corral::agent {

// What makes a shim choose the same version inside: variables, the version files above the project,
// and mise's settings and trust. Also names the folders of PATH that the sandbox does not see.
void carry_version_managers(host::HostFacts& host, UserFiles& files, SetupGrants& grants);

}  // namespace corral::agent
