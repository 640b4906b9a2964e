#pragma once

// The half of a probe that acts. The same code runs in the sandbox and, as the control, outside.

#include <string>
#include <string_view>
#include <vector>

namespace corral::verify {

struct Attempt {
  std::string action;  // a name in the back end's tables
  std::string target;
  std::string extra;
};

// An attempt's answer is one of these, or the errno that stopped it.
inline constexpr int kGotThrough = 0;
inline constexpr int kEndedByLimit = 254;
inline constexpr int kUnclear = 255;

// The first word of the command line with which corral runs attempts.
inline constexpr std::string_view kAttemptCommand = "__attempt";

std::vector<std::string> to_words(const std::vector<Attempt>& attempts);

// Makes each attempt in a process of its own, and prints its answer on a line.
int run_attempts(const std::vector<std::string>& words);

// The back end's part. It may change the calling process in any way.
int make_attempt(const Attempt& attempt);

}  // namespace corral::verify
