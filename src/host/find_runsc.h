#pragma once

#include <string_view>

#include "plan/host_facts.h"

namespace corral {

// Fills in `host.runsc`, and shows it and corral's helper for it to the sandbox.
void find_runsc(std::string_view search_path, HostFacts& host);

}  // namespace corral
