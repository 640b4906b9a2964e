#pragma once

#include <functional>

#include "base/channel.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// In a new process, whose current folder is the run's first. It writes an ExecAnswer to the pipe
// `birth`, and then carries out the request. `confine` must close every descriptor above 2 but the
// one that it is given, and set any lock that the process has not inherited.
[[noreturn]] void become_exec_session(plan::CommandSpec command, Channel::Message request,
                                      const Fd& birth,
                                      const std::function<void(int kept)>& confine);

}  // namespace corral::sandbox
