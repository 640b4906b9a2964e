#pragma once

#include <memory>
#include <optional>

#include "sandbox/command_streams.h"
#include "terminal/desktop.h"
#include "terminal/recording.h"
#include "terminal/relay_thread.h"

namespace corral::terminal {

// Runs a TerminalLink on a thread, so that a stalled terminal cannot stall the supervisor.
class TerminalRelay {
 public:
  TerminalRelay(int stream, bool is_input, bool in_pipeline, std::shared_ptr<Recording> recording);
  TerminalRelay(const TerminalRelay&) = delete;
  TerminalRelay& operator=(const TerminalRelay&) = delete;
  ~TerminalRelay();

  [[nodiscard]] const sandbox::CommandStreams::Terminal& description() const {
    return description_;
  }

  void use_desktop(std::shared_ptr<Desktop> desktop);
  void start(Fd master);
  void ask(UserQuestion question);
  void resize();
  void suspend();
  void resume();
  void finish();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  sandbox::CommandStreams::Terminal description_;
  bool is_input_;
  bool finished_ = false;
  std::optional<RelayThread> thread_;
};

}  // namespace corral::terminal
