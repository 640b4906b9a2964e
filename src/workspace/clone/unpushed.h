#pragma once

#include <string>
#include <string_view>

#include "host/locations.h"

namespace corral::workspace {

// Where a clone keeps a copy of the server's tags, so that its own can be told from them.
inline constexpr std::string_view kServerTags = "refs/remote-tags";

// What only this clone has, as "2 unpushed commits and 1 changed file". Empty if there is nothing
// but ignored files. Whatever cannot be told counts as work.
std::string unpushed_work(const host::Locations& locations, const std::string& clone);

// The clone's held files and reviews, which the next clone in its place must not inherit.
void discard_work_beside(const host::Locations& locations, const std::string& clone);

bool has_remote_branch(const host::Locations& locations, const std::string& clone,
                       const std::string& branch);

}  // namespace corral::workspace
