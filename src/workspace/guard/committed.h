#pragma once

// Asks git, confined, what the user's commits hold. A run can write any bytes under any object's
// name, so the objects are first passed through a pack, which names each by its content again.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "git/tips.h"
#include "host/locations.h"
#include "workspace/guard/commit_log.h"
#include "workspace/guard/file_state.h"

namespace corral::workspace {

struct VersionQuery {
  std::string git_folder;
  std::vector<LoggedCommit> log;
  std::vector<git::RefMove> host_moves;  // of HEAD, by the host's own git during this run
  std::set<std::string> paths;           // from the top of the work tree
};

using VersionsByPath = std::map<std::string, std::vector<FileBody>>;

// Each version of the paths that a commit of the user's brought in, or that one of the moves
// checked out. Nothing if git fails or takes over 30 seconds.
VersionsByPath read_users_versions(const host::Locations& locations, const VersionQuery& query);

struct CheckoutQuery {
  std::string git_folder;
  git::RefMove move;  // of HEAD, since the launch
  std::string path;   // from the top of the work tree
};

// The last 16 versions of the path up to the new HEAD, the newest first, and only those since the
// one at the old HEAD. They are not verified, so they may only choose among approved ones.
std::vector<std::string> read_checked_out(const host::Locations& locations,
                                          const CheckoutQuery& query);

// Up to 5,000 of the commits that lead to `tips` and to nothing in `log`.
std::set<std::string> list_new_commits(const host::Locations& locations,
                                       const std::string& git_folder,
                                       const std::vector<std::string>& tips,
                                       const std::vector<LoggedCommit>& log);

}  // namespace corral::workspace
