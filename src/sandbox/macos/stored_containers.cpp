#include "sandbox/stored_containers.h"

namespace corral::sandbox {

// No run on macOS has an engine.
bool remove_stored_containers(const std::string& /*project_state*/) {
  return false;
}

}  // namespace corral::sandbox
