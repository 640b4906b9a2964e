#pragma once

#include "plan/launch_spec.h"
#include "sandbox/command_streams.h"
#include "sandbox/linux/init/limits/limiter.h"
#include "sandbox/linux/messages.h"

namespace corral::sandbox {

struct CommandSetup {
  const plan::LaunchSpec& spec;
  const CommandStreams& streams;
  const Fd& terminal;
  const Fd& landlock_rules;  // init fills it in meanwhile
  const Fd& kernel_settings;
  const Channel& init;
  const Channel& supervisor;
  Limiter& limiter;
  const Channel& spawner;  // its end of a link to init, if the run takes sessions
  const Channel& engine;   // and of one to the engine, if it has containers
};

// In init's child: makes the network and sets the locks that are per process while init builds the
// root, then executes the command.
[[noreturn]] void become_command(const CommandSetup& setup);

}  // namespace corral::sandbox
