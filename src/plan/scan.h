#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/resolved_path.h"
#include "policy/policy.h"

namespace corral {

struct HostFacts;
struct LaunchSpec;
struct Mount;
struct Plan;

// The search for secrets in the project, at launch and while the command runs.
struct ScanSpec {
  Setting<ScanMode> mode;
  std::vector<std::string> exempt;   // files and folders that a grant names
  std::vector<FileRule> deny_globs;  // they also cover what comes to match during the run
};

void plan_scan(const Policy& policy, const HostFacts& host, Plan& plan);

inline bool covers_new_files(const ScanSpec& scan) {
  return scan.mode.value > ScanMode::Warn || !scan.deny_globs.empty();
}

// Whether the command sees the host's file at this path, or something under it.
bool is_shown(const LaunchSpec& spec, const std::string& path);

// Adds mounts of the kinds Hide and Text. With `pins`, the folders around them cannot be renamed.
void add_covers(LaunchSpec& spec, std::vector<Mount> covers, bool pins);

// The strictest deny glob that matches the path or a folder around it, unless a grant spells out
// that match or a path between the two.
const FileRule* deny_glob_over(const ScanSpec& scan, std::string_view path);

}  // namespace corral
