#pragma once

// The probes that every back end has. Each function plants the decoys that its probes need.

#include <string>
#include <vector>

#include "verify/decoys.h"
#include "verify/probe.h"

namespace corral::verify {

using Probes = std::vector<Probe>;

void append(Probes& probes, const Probes& more);

// Of the rules that verify adds to the user's.
policy::Origin decoy_origin();

// One of the host's folders, with a decoy folder planted in it.
void add_place(Probes& probes, const plan::Plan& plan, const std::string& id,
               const std::string& name, const std::string& folder, const std::string& mechanism);

// The home, /tmp, /var/tmp and the project.
Probes place_probes(const plan::Plan& plan, Decoys& decoys, const std::string& mechanism);
Probes own_file_probes(const plan::Plan& plan, Decoys& decoys, const std::string& mechanism);
Probes guard_probes(const Decoys& decoys, const std::string& mechanism);
Probes variable_probes(const policy::Policy& policy);

plan::Plan plan_with_decoys(policy::Policy policy, const host::Locations& locations,
                            Decoys& decoys);

// The rule that shows a path of the host, or lets it be changed. Empty if none does.
std::string grant_of(const plan::Plan& plan, const std::string& path, bool to_write);

}  // namespace corral::verify
