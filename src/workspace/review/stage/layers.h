#pragma once

#include "plan/launch_spec.h"
#include "workspace/review/stage/review.h"
#include "workspace/review/stage/stage_writer.h"

namespace corral {

// Whether the plan hides a path of the layer, and all under it.
DenialTest denial_test(const LaunchSpec& spec, const StageLayer& layer);

// Stages one more folder in a new review: by an overlay where one works, and else by a copy.
void add_layer(Review& review, const LaunchSpec& spec, const StagedFolder& folder, bool quiet);

// Makes the layers ready for a launch, and has the plan's mounts show them.
[[nodiscard]] LaunchSpec with_staged_sources(LaunchSpec spec, const Review& review);

}  // namespace corral
