#pragma once

#include <string>
#include <vector>

#include "host/locations.h"
#include "workspace/guard/held.h"

namespace corral::workspace {

// What restoring the files would change, as a unified diff that cannot command a terminal. It notes
// what it showed, for refuse_unseen_version().
std::string diff_of_held(const host::Locations& locations, const std::vector<HeldFile>& files);

// A live run can go on changing a file. Throws if it has, since its diff was last shown.
void refuse_unseen_version(const HeldFile& file);

}  // namespace corral::workspace
