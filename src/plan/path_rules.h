#pragma once

// The first half of planning files: every rule, the user's or corral's, as a path rule on one path.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace corral::plan {

struct PathRule {
  // Of two path rules on one path the stronger wins, then the later layer, then the stricter.
  enum class Strength {
    Spread,     // one entry of a granted "/"
    Toolchain,  // gives way to any rule of the user's around it
    Default,
    Project,
    GlobGrant,
    Guard,
    GlobDeny,
    Named,
    Own,
  };

  Mount mount;
  Strength strength = Strength::Default;
  policy::Origin origin;
  std::optional<std::size_t> row;  // in Plan::rows
  // Folders around it are pinned, but for those under this one, where a glob follows any move.
  std::string movable_under;
};

// Adds a row to the plan for each rule, with no mechanism yet.
std::vector<PathRule> gather_path_rules(const policy::Policy& policy, const host::HostFacts& host,
                                        Plan& plan);

}  // namespace corral::plan
