#pragma once

#include "plan/plan.h"

namespace corral::run {

// Throws for what corral cannot confine under WSL: a Windows program, the socket that starts one,
// and a rule that a mount would have to enforce on a Windows drive.
void refuse_beyond_linux(const plan::Plan& plan, const host::Environment& host);

}  // namespace corral::run
