#pragma once

// What the run's git has checked out at a guarded path. The guard may never see that version, if
// the command edits the file right after a switch. git is asked on a thread, for one path at a
// time.

#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "workspace/guard/committed.h"
#include "workspace/guard/scope.h"

namespace corral::workspace {

class Checkouts {
 public:
  explicit Checkouts(const host::Locations& locations) : locations_(locations) {}

  // Before the command can write there.
  void note_start(const std::string& work_tree);
  void move(const FolderMove& move);

  // As read_checked_out() gives them. Unless it `waits`, nothing until git has answered.
  std::optional<std::vector<std::string>> versions_of(const std::string& path, bool waits);

 private:
  static constexpr std::size_t kMaxQueries = 256;

  const host::Locations& locations_;
  std::map<std::string, std::string> first_heads_;  // by work tree
  // By HEAD and path. Each query waits for the one before it.
  std::map<std::pair<std::string, std::string>, std::shared_future<std::vector<std::string>>>
      answers_;
  std::shared_future<std::vector<std::string>> latest_;
};

}  // namespace corral::workspace
