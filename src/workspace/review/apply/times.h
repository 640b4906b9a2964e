#pragma once

// The times that applied files get. make and its like judge a build by them.

#include "workspace/review/apply/carry_commits.h"

namespace corral::workspace {

// Adds the steps for files of which the run changed only the time. Then, if the user may have built
// since the run's edits, it dates those edits now, so that the build does not pass for a fresh one.
void settle_times(PendingChanges& pending, const NamedPaths& named, ApplyDraft& draft);

// Likewise for the steps of an undo, if a git-ignored file is newer than the apply. Returns what to
// tell the user, if anything.
std::string settle_times_of_undo(const Journal& applied, ScratchGit& git,
                                 std::vector<JournalStep>& steps);

}  // namespace corral::workspace
