#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace corral {

inline constexpr int kExitTimeout = 124;
inline constexpr int kExitRefused = 125;
inline constexpr int kExitCannotRun = 126;
inline constexpr int kExitNotFound = 127;
inline constexpr int kExitSignalBase = 128;

// "corral: reason" and a line for each fix, with control characters escaped.
std::string render(const Error& error);

// corral's own words, on standard error.
void report(const Error& error);
void report(std::string_view line);

}  // namespace corral
