#pragma once

#include <vector>

#include "verify/decoys.h"
#include "verify/probe.h"

namespace corral::verify {

// Runs all sandboxes side by side, then all controls. Throws if a sandbox is refused.
std::vector<ProbeFinding> run_trials(const std::vector<Trial>& trials, const Decoys& decoys);

}  // namespace corral::verify
