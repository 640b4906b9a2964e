#pragma once

// What live mode's guard looks after, beyond what the mounts make read-only.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace corral {

struct HostFacts;
struct Plan;
struct Policy;

struct GuardPlan {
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

  std::map<std::string, Reach, std::less<>> roots;  // with none, there is no guard
  std::map<std::string, Area, std::less<>> areas;   // the innermost around a path counts
  std::vector<std::string> lifted;                  // named in an `rw:` rule
  std::vector<std::string> forbidden;               // `deny-write` paths that do not exist
  std::vector<std::string> followed;                // what the user's git config includes
  std::vector<std::string> hook_folders;            // and its core.hooksPath
  std::vector<std::string> vetted_configs;          // read-only, but for harmless settings
  std::vector<std::string> masked_configs;          // git configs shown without their credentials
  bool asks = true;                                 // on a terminal, whether to keep each held file
  std::string home;
  std::string state;  // with no link in it
};

// Once the mounts are settled. It also adds the guard's rows and known gaps.
void plan_guard(const Policy& policy, const HostFacts& host, Plan& plan);

}  // namespace corral
