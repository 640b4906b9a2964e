#pragma once

// A run may have a name, which stands for its id. No two live runs of a user share one.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/format.h"
#include "record/store.h"

namespace corral::record {

// Throws unless the word can be told from an id, a host, a path and a flag.
void check_run_name(std::string_view name);

// Throws if a live run has the name. No other run can take any name until the result is dropped,
// which is the time to write the record's first line.
Fd reserve_run_name(const host::Locations& locations, std::string_view name);

// Both are empty if the record cannot be read.
RunStart read_start(const StoredRun& run);
std::string name_given_to(const StoredRun& run);

// The latest run of that name in this project, or else in any.
std::optional<StoredRun> find_named_run(const host::Locations& locations, std::string_view name);

// Of every project, oldest first.
std::vector<StoredRun> list_live_runs(const host::Locations& locations);

// The live run with that id or name, or with neither this project's latest. Throws if there is
// none.
StoredRun find_live_run(const host::Locations& locations, std::string_view id_or_name);

}  // namespace corral::record
