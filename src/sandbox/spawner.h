#pragma once

// `corral exec` starts a session in a live run. Its parent is the spawner: a process that the
// command leaves behind once every lock is set. So a session inherits the very locks and limits
// that hold the command, and nothing is set up twice.
//
// The supervisor hands the spawner one channel for each session. The first message on it is a
// ExecRequest, each later one is a signal's number in a byte, and closing it kills the session. The
// spawner answers on a plain pipe, as sending on a socket may need the supervisor's help: a byte
// that is 0 or fork's errno, and at the end a byte with the exit status.

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

struct ExecRequest {
  std::vector<std::string> command;  // empty for a shell
  std::array<Fd, 3> streams;
  Fd answers;
  Fd terminal;  // to become its controlling terminal, if set
};

// Throws if the command is too long or the spawner has gone.
void send_exec_request(const Channel& spawner, const ExecRequest& request);
std::optional<ExecRequest> decode_exec_request(Channel::Message message);

// In the command's process, after the last lock and before it executes. `seal` is called in a copy
// of the process. It must close every descriptor above 2 but `requests`, and keep the rest of the
// sandbox from reading that copy's memory. Where it cannot, the spawner
// is started outside the locks, and each session sets them by calling `confine`.
void start_spawner(const plan::CommandSpec& command, const Fd& requests,
                   const std::function<void()>& seal, const std::function<void()>& confine = {});

}  // namespace corral::sandbox
