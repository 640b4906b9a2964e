#pragma once

#include <functional>

#include "sandbox/file_access.h"
#include "sandbox/linux/launcher/dispatch/dispatcher.h"

namespace corral::sandbox {

// Under `trace`: tells of each call that names a path, and then does with it whatever `handlers`
// would have done.
void observe_file_calls(Dispatcher::Handlers& handlers,
                        const std::function<void(const FileAccess&)>& told);

}  // namespace corral::sandbox
