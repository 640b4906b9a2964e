#pragma once

#include <memory>

#include "terminal/streams.h"

namespace corral::terminal {

// For a run that has no command: nothing of corral's own streams reaches the sandbox.
std::unique_ptr<Streams> no_streams();

}  // namespace corral::terminal
