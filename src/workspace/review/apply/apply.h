#pragma once

// The commands that end a review. Each reports what it did and returns corral's exit status.

#include <cstddef>
#include <string>

#include "workspace/review/apply/selection.h"
#include "workspace/review/apply/transaction.h"
#include "workspace/review/stage/pending.h"

namespace corral::workspace {

inline constexpr int kExitConflict = 1;
inline constexpr std::size_t kKeptApplies = 20;

// With a `dialogue`, the user is asked about each change.
int apply_review(const host::Locations& locations, Review review, const NamedPaths& named,
                 OnConflict on_conflict, const PatchDialogue* dialogue = nullptr);

// The latest apply of that review, or with no id of the project.
int undo_apply(const host::Locations& locations, const std::string& review_id,
               const NamedPaths& named);

int discard_review(const host::Locations& locations, const Review& review, const NamedPaths& named);

// Removes all but the last `keep` applies, and each review that has no apply and nothing pending.
void forget_old_applies(const ApplyLock& lock, const std::string& project_state, std::size_t keep);

}  // namespace corral::workspace
