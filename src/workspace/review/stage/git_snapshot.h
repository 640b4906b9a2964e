#pragma once

// A review's runs see git's HEAD, refs and index as they were when the first began. Were the host's
// later commits to show through an overlay, the run's older index would undo them.

#include "host/locations.h"
#include "workspace/review/stage/stage_writer.h"

namespace corral::workspace {

// For a new review whose overlays are made. It notes the refs and stashes that the stage then has.
void snapshot_repository(Review& review);

// Before a later run of a review that began without a snapshot: it gets HEAD, that branch and the
// index as they were then, unless its runs have changed them.
void snapshot_late(const Review& review);

// Before each run: keeps what a later merge needs to know of the host's repository.
void note_host_repository(Review& review, int review_folder);

// Before a later run under an overlay. Files that the user has committed or checked out since would
// show through as edits of that older HEAD, so the stage gets them as they were.
void hide_later_commits(const Review& review, const host::Locations& locations,
                        const DenialTest& is_denied);

}  // namespace corral::workspace
