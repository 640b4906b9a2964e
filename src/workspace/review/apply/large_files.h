#pragma once

// An applied review is kept for undo, but not with a second copy of each large file. Those are
// taken out of its stage, where the host's then show through, and undo puts them back.

#include "workspace/review/apply/journal.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

// After the apply that leaves nothing pending. No run can go on with the review until an undo.
void release_large_files(const Review& review, const std::vector<JournalStep>& applied);

// Before an undo of that apply, whatever it names. Notes each file in `ledger`, and gives the
// project's paths that the host no longer has as they were applied.
std::vector<std::string> restore_large_files(const Review& review,
                                             const std::vector<JournalStep>& applied,
                                             TextMap& ledger);

}  // namespace corral::workspace
