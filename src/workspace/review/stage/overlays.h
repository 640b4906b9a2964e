#pragma once

#include "plan/launch_spec.h"
#include "workspace/review/stage/review.h"
#include "workspace/review/stage/stage_writer.h"

namespace corral::workspace {

// Whether the plan hides a path of the overlay, and all under it.
DenialTest denial_test(const plan::LaunchSpec& spec, const StageOverlay& overlay);

// Why the folder must be copied, or nothing if an overlay works.
std::string reason_to_copy(const plan::LaunchSpec& spec, const plan::StagedFolder& folder);

// Stages one more folder in a new review: by an overlay where one works, and else by a copy.
void add_layer(Review& review, const plan::LaunchSpec& spec, const plan::StagedFolder& folder,
               bool quiet);

// Makes the overlays ready for a launch, and has the plan's mounts show them.
[[nodiscard]] plan::LaunchSpec with_staged_sources(plan::LaunchSpec spec, const Review& review);

}  // namespace corral::workspace
