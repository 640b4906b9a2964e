#pragma once

namespace corral::sandbox {

// Gives up every capability for good, and checks that it has.
void drop_privileges();

}  // namespace corral::sandbox
