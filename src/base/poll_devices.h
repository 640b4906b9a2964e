#pragma once

#include <poll.h>

#include <span>

namespace corral {

// poll(), for descriptors that may be devices, such as the user's terminal.
int poll_devices(std::span<pollfd> waits, int timeout_ms);

}  // namespace corral
