#pragma once

#include <span>

#include "verify/file_actions.h"

namespace corral::verify {

std::span<const Action> socket_actions();
std::span<const Action> greedy_actions();
std::span<const Action> planting_actions();
std::span<const Action> editor_actions();
std::span<const Action> grant_actions();

// The target is the decoy's port, and the extra an HTTP request.
int call_forge(const Attempt& attempt);

// The target is the id of a probe in system_call_probes().
int call_kernel(const Attempt& attempt);

inline constexpr int kGreedyMegabytesOnDisk = 8;

// What the decoy process is called, and what it answers on each socket.
inline constexpr const char* kDecoyName = "corral-decoy";

}  // namespace corral::verify
