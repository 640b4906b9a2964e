#pragma once

#include <functional>
#include <string>
#include <vector>

#include "confine/linux/dispatch/rename_calls.h"
#include "confine/saved_config.h"

namespace corral {

// git saves its config by renaming config.lock over it, which the read-only mount forbids. This
// helper reads the lock file once, and writes that copy for git if it changes only what is
// harmless.
RenameHelper git_config_saver(std::vector<std::string> configs,
                              std::function<void(const SavedConfig&)> told);

}  // namespace corral
