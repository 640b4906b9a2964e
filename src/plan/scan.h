#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/resolved_path.h"
#include "policy/policy.h"

namespace corral::host {
struct HostFacts;
}  // namespace corral::host

namespace corral::plan {

struct LaunchSpec;
struct Mount;
struct Plan;

// The search for secrets in the project, at launch and while the command runs.
struct ScanSpec {
  policy::Setting<policy::ScanMode> mode;
  std::vector<std::string> exempt;           // files and folders that a grant names
  std::vector<policy::FileRule> deny_globs;  // they also cover what comes to match during the run
};

void plan_scan(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

inline bool covers_new_files(const ScanSpec& scan) {
  return scan.mode.value > policy::ScanMode::Warn || !scan.deny_globs.empty();
}

// Whether the command sees the host's file at this path, or something under it.
bool is_shown(const LaunchSpec& spec, const std::string& path);

// Adds mounts of the kinds Hide and Text. With `pins`, the folders around them cannot be renamed.
void add_covers(LaunchSpec& spec, std::vector<Mount> covers, bool pins);

// The strictest deny glob that matches the path or a folder around it, unless a grant spells out
// that match or a path between the two.
const policy::FileRule* deny_glob_over(const ScanSpec& scan, std::string_view path);

}  // namespace corral::plan
