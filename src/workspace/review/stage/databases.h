#pragma once

// An SQLite database is whole only with its journals, and with one side's alone.

#include <string>
#include <vector>

#include "workspace/review/stage/changes.h"

namespace corral::workspace {

inline constexpr const char* kDatabaseConflict = "you and the run both changed this database";

// For a journal its database. Otherwise the path.
std::string database_of(const std::string& path);

// Makes a conflict of a file that the host has open for writing, and of each part of a database
// that both sides have changed. It adds the parts that only the host has changed, so that to
// overwrite gives the run's database whole.
void mark_files_in_use(const StagedTree& tree, std::vector<FileChange>& changes);

}  // namespace corral::workspace
