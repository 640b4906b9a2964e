#pragma once

#include <memory>
#include <set>

#include "sandbox/command_streams.h"
#include "sandbox/watchdog/output_reserve.h"

namespace corral::terminal {

class Desktop;
class Recording;
struct UserQuestion;

// Stands between corral's standard streams and the command's. Destroying it restores the terminal.
class Streams {
 public:
  virtual ~Streams() = default;

  virtual sandbox::CommandStreams take_command_side() = 0;

  // After the launch: starts the relays. `terminal` is the pty's master, if one was asked for.
  virtual void start(Fd terminal) = 0;

  // Before start().
  virtual void use_desktop(std::shared_ptr<Desktop> desktop) = 0;

  // One at a time. With no terminal the answer is no.
  virtual void ask(UserQuestion question) = 0;

  virtual void resize() = 0;   // on SIGWINCH
  virtual void suspend() = 0;  // before corral stops itself
  virtual void resume() = 0;   // on SIGCONT

  // After the command has ended: passes on the last output and restores the terminal.
  // Then throws if a stream failed, as on a full disk: the command may never have noticed.
  virtual void finish() = 0;
};

// Starts no thread. Throws if a stream would be a way out of the sandbox. `named` are
// further descriptors that the command gets.
std::unique_ptr<Streams> prepare_streams(std::shared_ptr<Recording> recording,
                                         sandbox::OutputReserve reserve,
                                         const std::set<int>& named = {});

// For `corral exec`. The sandbox outlives it and would keep a pipe of the caller's, so it gets
// none.
std::unique_ptr<Streams> prepare_exec_streams(sandbox::OutputReserve reserve);

}  // namespace corral::terminal
