#pragma once

#include "agent/setup/grants.h"
#include "agent/setup/user_files.h"

namespace corral::agent {

// Copies the user's git configuration, less credentials and signing, and grants the files and
// programs that it names. A conditional include stays one, in a copy of its own, so it is git that
// decides inside whether it applies, for each repository and branch.
void carry_git_config(const policy::Policy& policy, host::HostFacts& host, UserFiles& files,
                      SetupGrants& grants);

}  // namespace corral::agent
