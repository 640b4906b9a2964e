#pragma once

// What live mode's guard looks after, beyond what the mounts make read-only.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace corral::host {
struct HostFacts;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct LaunchSpec;
struct Plan;

struct GuardSpec {
  // How much is guarded under a folder.
  enum class Reach : std::uint8_t {
    Top,           // the host's own programs write there too, as in the home or /tmp
    Repositories,  // the top, and git's files at any depth
    Everything,
  };

  enum class Area : std::uint8_t {
    Open,    // the command can change the host's files
    Fixed,   // it can only read them
    Absent,  // it does not see them
  };

  // A guarded file or folder, in whose place the command gets a private copy.
  struct Covered {
    enum class Kind : std::uint8_t { Files, GitConfig, Reflog };

    std::string path;
    Kind kind = Kind::Files;
    bool hides_credentials = false;
  };

  struct Denied {
    std::string path;
    std::string glob;  // under it, if there is one
  };

  std::map<std::string, Reach, std::less<>> roots;  // with none, there is no guard
  std::map<std::string, Area, std::less<>> areas;   // the innermost around a path counts
  std::vector<std::string> lifted;                  // named in an `rw:` rule
  std::vector<std::string> forbidden;               // `deny-write` paths that do not exist
  std::vector<std::string> followed;                // what the user's git config includes
  std::vector<std::string> hook_folders;            // and its core.hooksPath
  // git runs a bare repository's hooks from the folder that the user is in, so these relative paths
  // are guarded in every folder. The guard finds them.
  std::vector<std::string> hooks_anywhere;
  bool has_copies = false;      // without them, guarded files at the top are read-only
  bool has_firm_covers = true;  // false if the command can rename over one, from another namespace
  std::vector<Covered> covered;
  std::vector<Denied> denied;  // what no copy may show
  // What a folder's copy has in place of a masked file. One with no text is denied.
  std::map<std::string, std::optional<std::string>> stand_ins;
  std::vector<std::string> file_tools;  // get the help of plan/git_help.h once there is a cover
  std::string home;
  std::string state;  // with no link in it

  [[nodiscard]] std::string links_folder() const { return state + "/links"; }
};

// Once the mounts are settled. It also adds the guard's rows and known gaps.
void plan_guard(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

// Shows a git config only without its credentials. False if the guard has no copy of it to do that.
bool mask_git_config(Plan& plan, const std::string& path);

// Just before the launch, when every cover is known: mounts the run's folders of copies.
[[nodiscard]] LaunchSpec with_guard_mounts(LaunchSpec spec, const GuardSpec& guard,
                                           const std::string& shared, const std::string& links);

// What the run's own covers leave of the guard.
GuardSpec guard_under_covers(GuardSpec guard, const LaunchSpec& spec);

}  // namespace corral::plan
