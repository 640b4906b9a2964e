#pragma once

#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "record/store.h"
#include "run/exec_client.h"

namespace corral::cli {

struct RunResult {
  int exit_status = 0;
  std::optional<record::StoredRun> run;  // unless it was refused before it had a record
  std::optional<Error> error;
  host::Locations locations;
};

Json outcome_json(const RunResult& result);

// The same of a run that has ended, from its record alone: it has no changes and no held files.
Json ending_json(const record::StoredRun& run);

// The fields that say how a session ended. `run_limit` is the one that ended its run, if any did.
Json session_json(const run::SessionEnd& end, const std::string& run_limit);

}  // namespace corral::cli
