#pragma once

// What runsc and the helper within it are told.

#include <string>
#include <string_view>

#include "plan/launch_spec.h"

namespace corral::sandbox {

// gVisor's own /dev hides it from the command.
inline constexpr const char* kGvisorBundle = "/dev/.corral/folder";
// The helper's own path may lead through the private home, where another run could replace it.
inline constexpr const char* kHeldHelper = "/dev/.corral/folder/corral-gvisor";

// The OCI runtime's config.json.
std::string gvisor_spec(const plan::LaunchSpec& spec, bool is_on_terminal);

// The identity, descriptor limits, environment and command, from the word after "inside".
plan::LaunchSpec spec_inside_gvisor(std::string_view encoded);

}  // namespace corral::sandbox
