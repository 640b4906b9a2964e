#pragma once

#include <span>
#include <string>
#include <vector>

#include "verify/file_actions.h"
#include "verify/probe.h"

namespace corral::verify {

// All that needs Apple's own headers. The rest of this folder also runs on Linux, in the tests.
std::span<const Action> darwin_actions();
std::vector<Probe> darwin_probes(const plan::Plan& plan, const std::string& host_process);

}  // namespace corral::verify
