#pragma once

#include <string>
#include <vector>

#include "host/platform.h"
#include "plan/plan.h"

namespace corral {

// Surveys the host and compiles. It changes nothing.
Plan make_plan(const Policy& policy, const Places& places, const std::vector<std::string>& command,
               Platform platform = native_platform(), const Invocation& invocation = {});

// Makes corral's own folders and notes what the run can write. To be called before a launch.
void prepare_host(const Plan& plan);

}  // namespace corral
