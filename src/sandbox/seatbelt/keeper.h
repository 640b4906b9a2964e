// The keeper does on macOS what init does on Linux: it starts the command, passes signals on,
// watches the limits, and kills what is left, even if the supervisor has been killed. It is not
// confined, so the command can neither signal nor see it.
#pragma once

#include <string>

#include "base/channel.h"
#include "plan/launch_spec.h"
#include "sandbox/command_streams.h"
#include "sandbox/seatbelt/run_folder.h"

namespace corral::sandbox {

// The first byte of a message. From the supervisor comes only a signal's number.
enum class KeeperEvent : char {
  Ready,   // with the pipe of denials, if there is one
  Failed,  // and the reason
  Notice,  // and its text
  Stopped,
  Ended,  // and the outcome
};

struct KeeperSetup {
  const plan::LaunchSpec& spec;
  const RunFolder& folder;
  std::string profile;
  host::Environment parameters;
  CommandStreams streams;
  Fd terminal;  // the command's side of the pty, if there is one
  Channel supervisor;
  std::size_t others_processes = 0;  // the user's, which cannot be counted from inside
};

[[noreturn]] void become_keeper(KeeperSetup setup);

// In the keeper's child: enters the profile, tries the canaries, and executes once it is told to.
[[noreturn]] void become_confined(const KeeperSetup& setup, const Channel& keeper);

// In the keeper: starts the process that serves sandbox/exec/sessions.h on `links`.
pid_t start_spawner(const KeeperSetup& setup, Fd links);

// For `corral exec`: puts this process, a session's leader, under the same profile and limits.
void confine_exec_session(const KeeperSetup& setup);

void send_event(const Channel& channel, KeeperEvent kind, std::string_view body = {},
                const Fd& with = Fd());
// Throws the failure that comes instead.
Channel::Message await_ready(const Channel& channel);

// Closes every descriptor above the standard three.
void close_except(const std::vector<int>& kept);

}  // namespace corral::sandbox
