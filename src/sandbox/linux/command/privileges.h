#pragma once

namespace corral {

// Gives up every capability for good, and checks that it has.
void drop_privileges();

}  // namespace corral
