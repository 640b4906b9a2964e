#pragma once

// corral's end of base/confined.h. A worker starts when a parser is first needed, and each thread
// that asks at the same time gets one of its own.

#include <string>

namespace corral::worker {

// From here on each Confined parser runs in that program.
void use_workers(std::string program);

// Ends those that have no question now. More start if they are needed.
void end_idle_workers();

}  // namespace corral::worker
