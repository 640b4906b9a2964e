#pragma once

#include <functional>
#include <list>

#include "plan/launch_spec.h"
#include "sandbox/seatbelt/members.h"
#include "sandbox/seatbelt/run_folder.h"
#include "sandbox/watchdog/reserve_watch.h"

namespace corral::sandbox {

// In the keeper: one watch for each volume that the run can write, unless the reserve is off.
std::list<ReserveWatch> watch_volumes(EventLoop& loop, const plan::LaunchSpec& spec,
                                      const RunFolder& folder, Members& members,
                                      const std::function<void()>& over);

}  // namespace corral::sandbox
