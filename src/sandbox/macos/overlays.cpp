#include "sandbox/overlays.h"

namespace corral::sandbox {

std::string overlay_obstacle(const plan::Identity& /*identity*/,
                             const plan::StagedFolder& /*folder*/) {
  return "macOS has no overlays";
}

}  // namespace corral::sandbox
