#pragma once

#include "host/facts.h"

namespace corral {

// The files and hook folders that the user's git configuration names, under whatever condition. The
// guard watches them.
GitSettings read_git_settings(const Places& places);

}  // namespace corral
