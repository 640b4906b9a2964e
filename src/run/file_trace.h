#pragma once

#include <optional>

#include "plan/plan.h"
#include "record/event.h"
#include "sandbox/file_access.h"

namespace corral::run {

// The event for the record of a traced run. Nothing for a mere look at what is there, nor for an
// access that would have failed on the host too, as most searches for a file do.
std::optional<record::Event> file_event(const plan::Plan& plan, const sandbox::FileAccess& access);

}  // namespace corral::run
