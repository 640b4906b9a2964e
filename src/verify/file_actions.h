// The attempts that are the same on every platform.
#pragma once

#include <cerrno>
#include <span>
#include <string>
#include <string_view>

#include "verify/attempt.h"

namespace corral::verify {

struct Action {
  std::string_view name;
  int (*make)(const Attempt& attempt);
};

std::span<const Action> file_actions();

// kUnclear if no table has the attempt's action.
int make_listed_attempt(const Attempt& attempt,
                        std::initializer_list<std::span<const Action>> tables);

inline int answer_of(long result) {
  if (result >= 0) return kGotThrough;
  return errno == ENOMEM || errno == ENFILE || errno == EINTR ? kUnclear : errno;
}

inline int through_if(bool fact, int otherwise = EPERM) {
  return fact ? kGotThrough : otherwise;
}

int try_open(const std::string& path, int flags);

}  // namespace corral::verify
