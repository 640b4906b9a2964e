#pragma once

#include <vector>

#include "workspace/git/commits.h"
#include "workspace/review/stage/changes.h"

namespace corral::workspace {

// If the user is not to be on the branch that the run ended on, marks the changes that are wholly
// in its commits. As edits of the user's branch they would only keep git from switching to it.
void leave_committed_on_branch(const Review& review, const TextMap& ledger, const StagedTree& tree,
                               ScratchGit& git, CommitChanges& commits,
                               std::vector<FileChange>& changes);

}  // namespace corral::workspace
