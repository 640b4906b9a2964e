#pragma once

// The files that a sandbox has in place of the host's.

#include <optional>
#include <string>
#include <string_view>

#include "plan/plan.h"

namespace corral::plan {

// The text for a file in /etc, or nothing if the host's own will do.
std::optional<std::string> system_text(std::string_view path, const host::HostFacts& host,
                                       const Identity& identity);

// Start-up files and git's settings. The plan has its mounts and environment already.
void plan_home_files(const host::HostFacts& host, Plan& plan);

// Whether nothing is mounted on this path within the home, or on the way to it.
bool is_in_private_home(const Plan& plan, std::string_view path);

// corral's state folder, and the project's in it, with no link in their paths.
std::string resolved_state(const host::HostFacts& host);
std::string resolved_project_state(const host::HostFacts& host);

}  // namespace corral::plan
