#pragma once

#include <string>

namespace corral::sandbox {

// Removes a project's images, containers and volumes, whose files belong to subordinate ids. Those
// that a run is using stay. False if there were none to remove.
bool remove_stored_containers(const std::string& project_state);

}  // namespace corral::sandbox
