#pragma once

#include "verify/decoys.h"
#include "verify/probe.h"

namespace corral::verify {

// A sandbox on a terminal that nobody types on, with every bridge, and decoys for the host's tools.
Trial bridge_trial(const plan::Plan& plan, const Decoys& decoys);

// For the action "bridge". Its target is a service's name, or "terminal".
int use_bridge(const Attempt& attempt);

}  // namespace corral::verify
