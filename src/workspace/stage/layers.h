#pragma once

#include "plan/plan.h"
#include "workspace/stage/review.h"
#include "workspace/stage/stage_writer.h"

namespace corral {

// Whether the plan hides a path of the layer, and all under it.
DenialTest denial_test(const Plan& plan, const StageLayer& layer);

// Stages one more folder in a new review: by an overlay where one works, and else by a copy.
void add_layer(Review& review, const Plan& plan, const StagedFolder& folder, bool quiet);

// Makes the layers ready for a launch, and has the plan's mounts show them.
void lead_plan_to_layers(const Review& review, Plan& plan);

}  // namespace corral
