#include "sandbox/overlays.h"

namespace corral {

std::string overlay_obstacle(const Identity& /*identity*/, const StagedFolder& /*folder*/) {
  return "macOS has no overlays";
}

}  // namespace corral
