#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/locations.h"

namespace corral::workspace {

// What git's index holds for each of these files that a repository in the project tracks. The
// command can read that whatever covers the file. If git fails, or is missing, it holds nothing.
std::map<std::string, std::string> read_tracked_versions(const host::Locations& locations,
                                                         const std::vector<std::string>& paths);

// Those of the files whose very content is among the objects of the repository around them, as
// after a stash or an earlier commit. At most 100 files of each repository are looked up.
std::vector<std::string> find_in_objects(const host::Locations& locations,
                                         const std::vector<std::string>& paths);

// Whether git is at work in the repository around the path.
bool is_index_locked(const host::Locations& locations, const std::string& path);

}  // namespace corral::workspace
