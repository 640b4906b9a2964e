#pragma once

#include "confine/command_streams.h"
#include "confine/linux/limits/limiter.h"
#include "confine/linux/messages.h"
#include "plan/plan.h"

namespace corral {

struct CommandSetup {
  const Plan& plan;
  const CommandStreams& streams;
  const Fd& terminal;
  const Fd& landlock_rules;
  const Fd& until_executed;  // init waits for this to close
  const Channel& supervisor;
  Limiter& limiter;
};

// In init's child: sets the locks that are per process, then executes the command.
[[noreturn]] void become_command(const CommandSetup& setup);

}  // namespace corral
