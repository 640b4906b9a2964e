#pragma once

// The first half of planning files: every rule, the user's or corral's, as a claim on one path.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace corral {

struct Claim {
  // Of two claims on one path the stronger wins, then the later layer, then the stricter.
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
  Origin origin;
  std::optional<std::size_t> row;  // in Plan::rows
  // Folders around it are pinned, but for those under this one, where a glob follows any move.
  std::string movable_under;
};

// Not the home, a folder above it, or one that the whole machine shares.
bool can_be_project(const Places& places);

// Adds a row to the plan for each rule, with no mechanism yet.
std::vector<Claim> gather_claims(const Policy& policy, const HostFacts& host, Plan& plan);

}  // namespace corral
