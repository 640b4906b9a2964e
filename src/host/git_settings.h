#pragma once

#include "host/facts.h"

namespace corral::host {

// The files and hook folders that the user's git configuration names, under whatever condition. The
// guard watches them.
GitSettings read_git_settings(const Locations& locations);

}  // namespace corral::host
