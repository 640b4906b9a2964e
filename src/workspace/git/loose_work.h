#pragma once

// What a run leaves in its repository besides branches and tags.

#include <string>
#include <vector>

#include "workspace/git/reflog.h"
#include "workspace/git/scratch_git.h"

namespace corral::workspace {

// A review's repository on both sides.
struct RepositoryPair {
  explicit RepositoryPair(const Review& source);  // which must have a repository

  const Review& review;
  GitPlace place;
  StagedTree staged;
  StagedTree host;
  TextMap staged_refs;
  TextMap host_refs;

  // The folders of the objects that the runs may have made.
  [[nodiscard]] std::vector<std::string> staged_objects() const;
};

// The runs' own that have not been applied, oldest first.
std::vector<ReflogEntry> find_new_stashes(const RepositoryPair& pair, const TextMap& ledger);

// Whether the runs may have staged content that the host's repository lacks, or have taken a file
// out of the index, without asking git.
bool may_have_staged_content(const RepositoryPair& pair);

struct StagedInGit {
  std::size_t files = 0;               // with new content
  std::string commit;                  // of the whole index, if some of that content is in no file
  std::vector<std::string> untracked;  // files that stay, but that the index no longer has
};

// The scratch repository must have the commit that the runs' HEAD is at.
StagedInGit find_staged_in_git(const RepositoryPair& pair, const StagedTree& project,
                               ScratchGit& git);

// Whether a rebase or bisection of the runs has stopped, and so has HEAD on no branch.
bool is_detached_by_stopped_operation(const RepositoryPair& pair);

// The work trees that the runs made in places that have gone with them, such as their own /tmp:
// git's folder for each, within the tree, to that place.
TextMap find_lost_work_trees(const Review& review, const StagedTree& tree, const GitPlace& place);

// What no apply brings across, each in words for the user.
std::vector<std::string> describe_not_carried(const RepositoryPair& pair, const TextMap& ledger);

}  // namespace corral::workspace
