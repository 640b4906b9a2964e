#pragma once

#include "plan/launch_spec.h"
#include "plan/network.h"

namespace corral::network {

// A secret's file is hidden, but a rule for its exact path would show it. Throws if one does.
void refuse_visible_secret_files(const plan::NetworkSpec& spec, const plan::LaunchSpec& launch);

}  // namespace corral::network
