#pragma once

// The versions of guarded files that the user's commits hold. git is asked on a thread, so that the
// guard goes on watching meanwhile.

#include <future>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "workspace/guard/checkouts.h"
#include "workspace/guard/committed.h"
#include "workspace/guard/scope.h"

namespace corral::workspace {

class History {
 public:
  static constexpr std::size_t kMaxRepositories = 64;

  History(const host::Locations& locations, const GuardScope& scope)
      : locations_(locations), scope_(scope), checkouts_(locations) {}

  // Before the command starts, or gains a root, with the git folders that are known.
  void note_start(const std::set<std::string>& git_folders, const IsShared& is_shared);
  // In place of that, for a run that was killed.
  void open_logs();
  // After its last process, with those that are there now.
  void note_end(const std::set<std::string>& git_folders);

  void note_host_moves(const std::vector<git::RefMove>& moves);
  [[nodiscard]] bool has_unasked_host_moves() const { return moves_asked_ < moves_seen_; }
  void move(const FolderMove& move);

  // Nothing until git has answered.
  std::optional<std::vector<FileBody>> versions_of(const std::string& path);

  Checkouts& checkouts() { return checkouts_; }

  // Starts on what has been asked. True if answers have come since the last call.
  bool tend();
  [[nodiscard]] bool is_busy() const { return answer_.valid() || !wanted_.empty(); }
  void wait();

 private:
  using Key = std::pair<const CommitLog*, std::string>;  // and a path from the work tree's top

  [[nodiscard]] std::vector<Key> keys_of(const std::string& path) const;
  CommitLog* add_log(const std::string& git_folder);
  [[nodiscard]] const CommitLog* log_of(const std::string& work_tree) const;
  void ask();

  const host::Locations& locations_;
  const GuardScope& scope_;
  Checkouts checkouts_;
  std::list<CommitLog> logs_;
  std::map<std::string, const CommitLog*> tops_;  // by root, as it was before the command started
  std::vector<git::RefMove> host_moves_;
  std::size_t moves_seen_ = 0;  // also those that stay at one commit, as a stash does
  std::size_t moves_asked_ = 0;
  std::set<Key> wanted_;
  std::map<Key, std::vector<FileBody>> versions_;
  std::set<Key> outdated_;  // the host's git has moved since they were asked for
  std::vector<Key> asked_;
  std::size_t moves_in_query_ = 0;
  std::future<VersionsByPath> answer_;
};

}  // namespace corral::workspace
