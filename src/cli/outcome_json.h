#pragma once

#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "record/store.h"

namespace corral::cli {

struct RunResult {
  int exit_status = 0;
  std::optional<record::StoredRun> run;  // unless it was refused before it had a record
  std::optional<Error> error;
  host::Locations locations;
};

Json outcome_json(const RunResult& result);

}  // namespace corral::cli
