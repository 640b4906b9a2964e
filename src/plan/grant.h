#pragma once

// What it takes to show one more of the host's paths to a sandbox that is running. The rules come
// from a whole plan that has the grant, so they are those of a launch.

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "plan/guard.h"
#include "plan/launch_spec.h"

namespace corral::plan {

// Landlock takes no rule once it is in force, but a mount has the rights of the folders around it.
// So some folders of the sandbox's own get a rule at launch, as do this many empty spare ones.
inline constexpr std::size_t kSpareFolders = 4;

using RuledFolders = std::map<std::string, bool, std::less<>>;  // and whether the rule lets write

// Of the folders that only lead to mounts. None gets a right that a mount under it lacks.
RuledFolders ruled_folders(const LaunchSpec& spec);

// A running sandbox's root.
struct LiveRoot {
  std::vector<Mount> mounts;
  RuledFolders ruled;
  std::size_t spares_used = 0;

  static LiveRoot of(const LaunchSpec& launched);
};

struct GrantSpec {
  // Something to make in the sandbox: a link, or the place of the mount.
  struct Site {
    Mount mount;
    std::string around;  // the private folder that it lies in; empty for the root's own
  };

  std::string path;
  bool writable = false;
  LaunchSpec tree;  // the mounts at the path and within it
  std::vector<Site> sites;
  std::string spare_at;  // if set, the next spare folder becomes this one
  std::size_t spare = 0;
  std::vector<std::string> kept;    // mounts that move onto the new one; `tree` hides their places
  std::vector<std::string> frozen;  // read-only until the guard has laid its copies
};

// `wider` has the grant, and `links` lead to it. Throws if the sandbox cannot take it.
GrantSpec plan_grant(const LiveRoot& root, const LaunchSpec& wider, const std::string& path,
                     const std::vector<Link>& links);

// The part of the wider plan's guard that the grant adds. Without `has_copies`, what would get a
// private copy is read-only instead.
GuardSpec guard_grant(GrantSpec& grant, const GuardSpec& wider, bool has_copies);

[[nodiscard]] GuardSpec with_roots_of(GuardSpec guard, const GuardSpec& more);
[[nodiscard]] LiveRoot with_grant(LiveRoot root, const GrantSpec& grant);

}  // namespace corral::plan
