#pragma once

#include <string>

#include "workspace/git/scratch_git.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

// What the user checks out during a run shows through its overlay, where it looks like uncommitted
// edits that `git commit -a` takes in. This gives a path in which the run's branch, `theirs`, has
// taken in such a version that the user's, `ours`, does not have; or empty text. Both began at
// `base`.
std::string find_shown_through(const Review& review, ScratchGit& git, const std::string& base,
                               const std::string& ours, const std::string& theirs);

// Without a snapshot, a run saw the user's later commits with its own older index. This gives a
// path in which `theirs` builds on such a commit and undoes it; or empty text.
std::string find_undone(const Review& review, ScratchGit& git, const std::string& base,
                        const std::string& ours, const std::string& theirs);

}  // namespace corral::workspace
