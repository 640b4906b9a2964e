#pragma once

#include "base/fd.h"

namespace corral::sandbox {

// Makes the sandbox's next process id a random one, where the kernel lets init do that. Otherwise
// each run gives out the same ids, and a pid file that one has left names a live process in the
// next. `kernel_settings` is /proc/sys.
void scatter_process_ids(const Fd& kernel_settings);

}  // namespace corral::sandbox
