#pragma once

#include <string>
#include <vector>

#include "verify/probe.h"

namespace corral::verify {

struct Verification {
  std::vector<ProbeFinding> findings;
  std::vector<std::string> notes;

  [[nodiscard]] std::size_t count(Result result) const;
};

// Each back end implements this. It changes the calling process's environment. Throws if the policy
// cannot be launched.
Verification verify(const policy::Policy& policy, const host::Locations& locations);

std::string as_table(const Verification& verification);
std::string as_json(const Verification& verification);

}  // namespace corral::verify
