#pragma once

#include <string>
#include <vector>

#include "base/resolved_path.h"
#include "policy/policy.h"

namespace corral {

struct HostFacts;
struct Plan;

// The search for secrets in the project, which the supervisor makes at launch.
struct ScanPlan {
  Setting<ScanMode> mode;
  std::vector<std::string> exempt;  // files that a grant names
};

void plan_scan(const Policy& policy, const HostFacts& host, Plan& plan);

// Whether the command sees the host's file at this path, or something under it.
bool is_shown(const Plan& plan, const std::string& path);

// As a deny rule on each would.
void hide_paths(Plan& plan, const std::vector<ResolvedPath>& paths);

}  // namespace corral
