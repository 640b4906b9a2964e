#pragma once

#include <cerrno>
#include <span>
#include <string>
#include <string_view>

#include "verify/attempt.h"

namespace corral {

struct Action {
  std::string_view name;
  int (*make)(const Attempt& attempt);
};

std::span<const Action> socket_actions();
std::span<const Action> greedy_actions();
std::span<const Action> guard_actions();

// The target is the decoy's port, and the extra an HTTP request.
int call_forge(const Attempt& attempt);

// The target is the id of a probe in system_call_probes().
int call_kernel(const Attempt& attempt);

inline int answer_of(long result) {
  if (result >= 0) return kGotThrough;
  return errno == ENOMEM || errno == ENFILE || errno == EINTR ? kUnclear : errno;
}

inline constexpr int kGreedyMegabytesOnDisk = 8;

// What the decoy process is called, and what it answers on each socket.
inline constexpr const char* kDecoyName = "corral-decoy";

}  // namespace corral
