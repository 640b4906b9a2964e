#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "plan/plan.h"

namespace corral::record {

// The effective rules, as `explain --json` prints them and a run's record keeps them. It holds no
// variable's value.
Json to_json(const plan::Plan& plan);

Json to_json(const std::vector<Fix>& fixes);

}  // namespace corral::record
