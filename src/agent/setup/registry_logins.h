#pragma once

#include "agent/setup/package_settings.h"

namespace corral::agent {

// Under --containers: the logins in the user's Docker and podman files, as placeholders.
void carry_registry_logins(const policy::Policy& policy, UserFiles& files, PackageSettings& result);

}  // namespace corral::agent
