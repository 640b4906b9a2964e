#include "verify/child.h"

namespace corral::verify {

// macOS has no such tie. Each child of `corral verify` ends by itself within a minute.
void tie_to_parent() {}

}  // namespace corral::verify
