#pragma once

#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "record/store.h"

namespace corral {

struct RunResult {
  int exit_status = 0;
  std::optional<StoredRun> run;  // unless it was refused before it had a record
  std::optional<Error> error;
  Places places;
};

Json outcome_json(const RunResult& result);

}  // namespace corral
