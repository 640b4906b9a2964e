#pragma once

// What applying a review would do to the host's branches and tags, as they are now.

#include <functional>
#include <string>
#include <vector>

#include "workspace/git/history.h"
#include "workspace/git/refs.h"

namespace corral::workspace {

struct RefChange {
  enum class How : std::uint8_t { Create, Advance, Rewrite, Merge };

  std::string name;  // in full, or HEAD if that is detached
  std::string staged;
  std::string target;  // what it is to become: `staged`, or a merge with the user's commits
  How how = How::Create;
  NewHistory history;
  std::string obstacle;  // why it can only arrive on a side branch
  bool is_held = false;  // it arrives there until its held paths have been named
  // A stash, or a commit that no ref of the run's names. Several can have one `name`.
  bool is_loose = false;
  std::string message;               // of a stash
  std::string side;                  // the side branch or tag, in full
  std::size_t files_only_there = 0;  // changed files that do not reach the user's work tree

  [[nodiscard]] bool goes_aside() const { return is_held || !obstacle.empty(); }
  [[nodiscard]] std::string short_name() const;
  [[nodiscard]] const std::string& ledger_name() const { return is_loose ? staged : name; }
};

struct CommitChanges {
  TextMap host;  // its refs
  std::vector<RefChange> refs;
  std::string head;         // "ref: NAME" if the run changed branch and the user has not moved on
  std::string left_branch;  // the one that the run ended on, if the user is not to be on it
  std::string problem;      // why nothing can be brought across
  std::vector<std::string> not_carried;  // in words for the user
};

CommitChanges compare_refs(const Review& review, const TextMap& ledger, const StagedTree& project,
                           ScratchGit& git);

// For the end of a run. It asks git only if nothing else shows that the run has used it.
struct GitWork {
  std::vector<std::string> refs;  // as describe_amount() takes them
  std::vector<std::string> not_carried;
};

GitWork find_git_work(const Review& review, const host::Locations& locations,
                      bool has_file_changes);

}  // namespace corral::workspace
