#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "plan/plan.h"
#include "record/json.h"

namespace corral {

// The effective rules, as `explain --json` prints them and a run's record keeps them. It holds no
// variable's value.
Json to_json(const Plan& plan);
std::string to_json_text(const Plan& plan);  // on one line

Json to_json(const std::vector<Fix>& fixes);

}  // namespace corral
