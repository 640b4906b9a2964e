#pragma once

#include <string_view>

namespace corral::host {

// Whether a path, or an address, has the name of a project's state folder in it. A sandbox writes
// there unguarded, as in its private home. Any way in, through whatever links, must spell that
// name.
bool names_project_state(std::string_view path);

}  // namespace corral::host
