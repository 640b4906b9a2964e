#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "cli/options.h"

namespace corral::cli {

// Executes corral afresh, in a session of its own, so that it has nothing of this process but
// `descriptors`, which it gets as 0, 1, 2 and so on. An empty folder is the current one.
pid_t start_own_process(const Words& words, const std::string& folder,
                        const std::vector<int>& descriptors);

// For this process alone: those that it starts get the limit as it was.
void raise_own_descriptor_limit();

Fd open_null_device();

}  // namespace corral::cli
