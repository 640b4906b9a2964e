#pragma once

// The catalogue. Each function plants the decoys that its probes need.

#include <string>
#include <vector>

#include "verify/decoys.h"
#include "verify/linux/decoy_server.h"
#include "verify/probe.h"

namespace corral {

using Probes = std::vector<Probe>;

// What opens a path is decided from the user's own plan, without the decoys' rules.
Probes file_probes(const Plan& plan, Decoys& decoys);
Probes guard_probes(const Decoys& decoys);
Probes socket_probes(const Plan& plan, Decoys& decoys, DecoyServer& server);
Probes system_call_probes(const Plan& plan);

// These each need a sandbox with a changed plan.
Trial private_name_trial(const Plan& plan, DecoyServer& server);
Trial repository_trial(const Plan& plan, DecoyServer& server);
std::vector<Trial> limit_trials(const Plan& plan, const Decoys& decoys);

// The rule that shows a path of the host, or lets it be changed. Empty if none does.
std::string grant_of(const Plan& plan, const std::string& path, bool to_write);

// "--nested", if the plan has it.
inline std::string nesting_of(const Plan& plan) {
  return plan.locks.nested ? "--nested" : "";
}

}  // namespace corral
