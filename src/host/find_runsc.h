#pragma once

#include <string_view>

#include "host/facts.h"

namespace corral::host {

// Fills in `host.runsc`, and shows it and corral's helper for it to the sandbox.
void find_runsc(std::string_view search_path, HostFacts& host);

std::string gvisor_helper(const Locations& locations);

}  // namespace corral::host
