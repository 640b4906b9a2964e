#pragma once

#include <string>
#include <vector>

#include "host/platform.h"
#include "plan/plan.h"

namespace corral::run {

// Surveys the host and compiles. It changes nothing.
plan::Plan make_plan(const policy::Policy& asked, const host::Locations& locations,
                     const std::vector<std::string>& command,
                     host::Platform platform = host::native_platform(),
                     const plan::Invocation& invocation = {});

// Makes corral's own folders and notes what the run can write. To be called before a launch.
void prepare_host(const plan::Plan& plan);

}  // namespace corral::run
