#pragma once

// What the gateway needs of the platform.

#include <cstdint>

#include "network/gateway/task.h"

namespace corral::network {

class Stream;

// Closes what it should not have inherited, and takes the descriptors that connections will need.
void prepare_process();

// From here on the process can use the descriptors that it has or is sent, and can open no file or
// socket, start no program, signal no process and leave no core dump. Throws if that fails.
void confine_process();

// Moves up to `limit` bytes between two plain sockets without copying them. Returns how many: it
// stops early at the end of the stream, and when it lacks the means.
Task<std::uint64_t> move_in_kernel(Stream& from, Stream& to, std::uint64_t limit);

}  // namespace corral::network
