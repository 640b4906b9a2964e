#pragma once

// Under --review: the folders whose changes are staged, and do not reach the host.

#include <string>
#include <string_view>
#include <vector>

namespace corral::host {
struct HostFacts;
struct KnownPath;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct LaunchSpec;
struct Mount;
struct Plan;

inline constexpr std::string_view kProjectOverlay = "project";
inline constexpr std::string_view kGitOverlay = "git";  // a git folder outside the project
inline constexpr std::string_view kHomeOverlay = "home";

struct StagedFolder {
  std::string name;
  std::string path;                  // on the host
  std::vector<std::string> guarded;  // within it: writable here, and held when it is applied
  // Set at the launch: the folder of its overlay's tree/, work/ and mask/. Without one it is a
  // copy, and the mounts' `source` leads there.
  std::string overlay;
};

// Before the path rules are gathered, and after they are settled.
void choose_staged_folders(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);
void plan_staging(const policy::Policy& policy, Plan& plan);

const StagedFolder* staged_around(const LaunchSpec& spec, std::string_view host_path);
bool is_staged_top(const LaunchSpec& spec, std::string_view host_path);
bool has_overlays(const LaunchSpec& spec);

// True if a guarded path is staged, and so needs no cover.
bool note_staged_guard(const host::KnownPath& known, Plan& plan);

// The staged folder that a mount shows a part of, or nothing.
const StagedFolder* staged_source(const LaunchSpec& spec, const Mount& mount);
const std::string& source_path(const Mount& mount);

}  // namespace corral::plan
