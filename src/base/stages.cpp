#include "base/stages.h"

namespace corral {

[[gnu::weak]] void end_stage(const char* /*name*/) {}

}  // namespace corral
