#pragma once

#include <vector>

#include "workspace/git/commits.h"
#include "workspace/review/stage/changes.h"

namespace corral::workspace {

// When the run has switched to a branch of the user's, no file is held for being as it is there.
// The next `git commit -a` would otherwise revert it. A commit of a live run's does not count.
void release_checked_out(const Review& review, const StagedTree& tree, ScratchGit& git,
                         const CommitChanges& commits, std::vector<FileChange>& changes);

}  // namespace corral::workspace
