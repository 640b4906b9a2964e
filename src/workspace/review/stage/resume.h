#pragma once

// Which reviews a run can go on with.

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

// It is pending, or has only the private home's changes and has not been applied.
bool can_resume(const Review& review);

// The one that --resume-review names. Throws if there is none.
Review find_resumable(const host::Locations& locations, const std::string& id_or_name);

// Nothing if the run is to begin a review.
std::optional<Review> review_to_take_up(const plan::Plan& plan);

// Once an agent has worked in a review, only the user removes it: its home has the conversation.
void note_conversation(const Review& review);
bool keeps_conversation(const Review& review);

// To paste. For an agent it continues the conversation.
std::string command_to_resume(const Review& review, const plan::Plan& plan);

}  // namespace corral::workspace
