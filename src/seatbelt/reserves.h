#pragma once

#include <functional>
#include <list>

#include "confine/watchdog/reserve_watch.h"
#include "plan/plan.h"
#include "seatbelt/members.h"
#include "seatbelt/run_folder.h"

namespace corral {

// In the keeper: one watch for each volume that the run can write, unless the reserve is off.
std::list<ReserveWatch> watch_volumes(EventLoop& loop, const Plan& plan, const RunFolder& folder,
                                      Members& members, const std::function<void()>& over);

}  // namespace corral
