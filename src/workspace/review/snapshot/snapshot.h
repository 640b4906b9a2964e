#pragma once

// From a review to a snapshot, and from a snapshot to a new review, its fork. A fork counts as a
// copy of the project. Where overlays work its tree holds only what it has changed, and the rest is
// in the snapshot's layer.

#include <functional>
#include <string>

#include "plan/plan.h"
#include "workspace/review/snapshot/store.h"

namespace corral::workspace {

// Returns the snapshot's id. It takes time for each file that the review does not share with an
// earlier snapshot. `confirm` may throw, to drop what has been copied.
std::string take_snapshot(const host::Locations& locations, const Review& review,
                          const std::function<void()>& confirm = {});

// Fills in a review that has only its folder, name and run.
void fork_snapshot(const std::string& snapshot_folder, const plan::LaunchSpec& spec, Review& fork);

// Has what sudo installs go into the review, where a snapshot finds it.
void keep_installs_in_review(const Review& review, plan::SudoSpec& sudo);

}  // namespace corral::workspace
