#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/host_facts.h"

namespace corral {

// Adds the toolchains in the home that PATH leads to, their credential files, and the package of
// `program` if PATH finds it anywhere else.
void find_toolchains(const Places& places, std::string_view search_path, std::string_view program,
                     std::vector<KnownPath>& known);

}  // namespace corral
