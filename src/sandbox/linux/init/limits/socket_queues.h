#pragma once

#include <cstdint>

namespace corral::sandbox {

// The kernel's memory for what is queued on this network namespace's Unix sockets. Unlike that of
// pipes, TCP and UDP, the kernel puts no cap on it. Zero on a kernel without unix_diag.
std::uint64_t unix_socket_bytes();

}  // namespace corral::sandbox
