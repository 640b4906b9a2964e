#include "base/layers.h"

namespace corral {

[[gnu::weak]] bool is_dropped(std::string_view /*layer*/) {
  return false;
}

}  // namespace corral
