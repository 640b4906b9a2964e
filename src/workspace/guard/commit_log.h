#pragma once

// Who brought each commit into a repository: the user, or a run. A run can write all of git's
// files, so this is kept in corral's state, as repositories/NAME.v1. Each line is a letter and an
// id, in the order in which the ids were first seen:
//
//   u, r   a ref named it before a run began, or only after
//   s, x   a shallow clone ended there before a run began, or only after
//   !      a run left refs that could not be read, so no later line says that a commit is the
//   user's

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "git/tips.h"
#include "host/locations.h"

namespace corral::workspace {

struct LoggedCommit {
  char source = 'r';
  std::string id;
};

std::string path_of_commit_log(const std::string& state, const std::string& git_folder);
std::vector<LoggedCommit> parse_commit_log(std::string_view text);

using CommitParents = std::map<std::string, std::vector<std::string>, std::less<>>;

// Each line claims the ancestors that no earlier line has. `commits` gives the commit that an id
// stands for, as a tag's does.
std::set<std::string> users_commits(const std::vector<LoggedCommit>& log,
                                    const std::map<std::string, std::string>& commits,
                                    const CommitParents& parents);

using IsShared = std::function<bool(const std::string& path)>;

class CommitLog {
 public:
  // `git_folder` has the objects and refs.
  CommitLog(const std::string& state, std::string git_folder);

  [[nodiscard]] const std::string& git_folder() const { return git_folder_; }
  void move_to(std::string git_folder) { git_folder_ = std::move(git_folder); }
  [[nodiscard]] std::vector<LoggedCommit> read() const;

  // Before the command starts. What is there is the user's, unless another run can write it.
  void note_start(const IsShared& is_shared);

  // After its last process. The commits below each new ref are listed too, as they must stay the
  // run's after git has pruned that ref's own.
  void note_end(const host::Locations& locations);

 private:
  std::vector<std::string> append(const git::Tips& tips, bool are_users);

  std::string state_;
  std::string git_folder_;
  std::string path_;
  Fd file_;
};

}  // namespace corral::workspace
