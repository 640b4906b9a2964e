#pragma once

#include <functional>

#include "confine/file_access.h"
#include "confine/linux/dispatch/dispatcher.h"

namespace corral {

// Under `trace`: tells of each call that names a path, and then does with it whatever `handlers`
// would have done.
void observe_file_calls(Dispatcher::Handlers& handlers,
                        const std::function<void(const FileAccess&)>& told);

}  // namespace corral
