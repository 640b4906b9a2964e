#pragma once

#include <string>
#include <vector>

#include "record/store.h"

namespace corral::run {

// Runs a command, or with none a shell, in a live run, on corral's own standard streams. Returns
// its exit status.
int exec_in_run(const record::StoredRun& run, const std::vector<std::string>& command);

}  // namespace corral::run
