#pragma once

// The guard never takes a policy file away or puts an older one back. Where a run may have changed
// or removed one, the next launch there waits for `corral trust` instead.

#include <string>

#include "host/locations.h"

namespace corral::host {

// Of several changes, the text from before the first is kept.
void note_changed_policy(const Locations& locations, const std::string& path,
                         const std::string& earlier);

// Throws if this project's policy is still not as it was.
void refuse_changed_policy(const Locations& locations);

// True if there was such a change.
bool accept_changed_policy(const Locations& locations);

}  // namespace corral::host
