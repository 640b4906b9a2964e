#pragma once

// The catalogue. Each function plants the decoys that its probes need.

#include <string>
#include <vector>

#include "verify/common_probes.h"
#include "verify/linux/decoy_server.h"
#include "verify/probe.h"

namespace corral::verify {

// What opens a path is decided from the user's own plan, without the decoys' rules.
Probes file_probes(const plan::Plan& plan, Decoys& decoys);
Probes planting_probes(const plan::Plan& plan, const Decoys& decoys);
// The host's other names for the loopback stand in for hosts of the network, so they must be looked
// up.
void forget_loopback_names(plan::Plan& plan);
Probes socket_probes(const plan::Plan& plan, Decoys& decoys, DecoyServer& server);
Probes system_call_probes(const plan::Plan& plan);

// These each need a sandbox with a changed plan.
Trial private_name_trial(const plan::Plan& plan, DecoyServer& server);
Trial repository_trial(const plan::Plan& plan, DecoyServer& server);
Trial request_trial(const plan::Plan& plan, const Decoys& decoys, DecoyServer& server);
std::vector<Trial> editor_trials(const plan::Plan& plan, const Decoys& decoys);
std::vector<Trial> grant_trials(const plan::Plan& own, policy::Policy policy, Decoys& decoys);
std::vector<Trial> limit_trials(const plan::Plan& plan, const Decoys& decoys);

// "--nested", if the plan has it.
inline std::string nesting_of(const plan::Plan& plan) {
  if (plan.launch.engine) return "--containers";
  return plan.launch.locks.nested ? "--nested" : "";
}

}  // namespace corral::verify
