#pragma once

// A user whose git signs is asked once whether the project's runs may sign too.

#include "cli/request.h"
#include "plan/plan.h"

namespace corral::cli {

void apply_signing_answer(Request& request);

// Asks if it can, or else has the plan say that commits will be unsigned. True after a new yes.
bool offer_signing(const Request& request, plan::Plan& plan);

}  // namespace corral::cli
