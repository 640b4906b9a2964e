#pragma once

// Places outside the project that files in it lead to.

#include "agent/setup/grants.h"
#include "agent/setup/user_files.h"

namespace corral::agent {

// These grant the object stores that the repository borrows from, its hooks, and the Python that a
// virtual environment was made with. A sandbox can write the files that name them, so a name counts
// only if it was there before any sandbox could; the state folder keeps a note of that.
void follow_alternates(host::HostFacts& host, SetupGrants& grants);
void follow_project_hooks(host::HostFacts& host, SetupGrants& grants);
void follow_virtual_environments(host::HostFacts& host, SetupGrants& grants);

}  // namespace corral::agent
