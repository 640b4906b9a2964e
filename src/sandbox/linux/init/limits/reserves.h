#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "sandbox/linux/init/limits/proc.h"
#include "sandbox/watchdog/reserve_watch.h"
#include "sandbox/writable_places.h"

namespace corral::sandbox {

// In init, inside the new root: one watch for each file system among the places.
std::list<ReserveWatch> watch_reserves(EventLoop& loop, const std::vector<WritablePlace>& locations,
                                       std::optional<std::uint64_t> asked, const Proc& proc,
                                       const Fd& reaped_io, const std::function<void()>& over);

}  // namespace corral::sandbox
