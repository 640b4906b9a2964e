#pragma once

#include <vector>

#include "workspace/review/stage/changes.h"

namespace corral::workspace {

// Merges the files that both the user and the run have changed, where the version that both began
// with can be found. A change that turns out to be none is dropped.
void merge_conflicts(const Review& review, const StagedTree& tree, ScratchGit& git,
                     std::vector<FileChange>& changes);

}  // namespace corral::workspace
