#pragma once

// Names by which the host knows things that are there inside too.

#include "agent/setup/grants.h"
#include "agent/setup/user_files.h"

namespace corral::agent {

// The links by which the project is entered. Build tools record paths as the shell spells them.
void find_project_links(host::HostFacts& host, SetupGrants& grants);

// The names that /etc/hosts gives to the loopback. One that a rule names is left to the gateway,
// as the rule means the host's server.
void find_loopback_names(const policy::Policy& policy, host::HostFacts& host, UserFiles& files);

}  // namespace corral::agent
