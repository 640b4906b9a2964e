#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "sandbox/watchdog/output_reserve.h"
#include "terminal/recording.h"
#include "terminal/relay_thread.h"

namespace corral::terminal {

// Whether the command reads from this descriptor of corral's.
bool is_input(int stream);

// Copies between one of corral's streams and a pipe, which the command gets in its place.
class PipeRelay {
 public:
  PipeRelay(int stream, std::shared_ptr<Recording> recording, sandbox::OutputReserve reserve);

  Fd take_command_end() { return std::move(command_end_); }
  void start();

  // Passes on the last output, or gives back unread input. Throws if any data was lost.
  void finish();
  // After that: whether a process still had the pipe open for writing.
  [[nodiscard]] bool is_cut() const { return *is_cut_; }

 private:
  struct Ends {
    Fd own;
    Fd unread;
    Fd stop;
    std::shared_ptr<Recording> recording;
  };

  int stream_;
  sandbox::OutputReserve reserve_;
  Fd command_end_;
  std::shared_ptr<Ends> ends_;  // the thread's
  Fd stop_;                     // closed to tell the thread that the command has ended
  std::shared_ptr<std::atomic<bool>> is_cut_ = std::make_shared<std::atomic<bool>>();
  std::optional<RelayThread> thread_;
};

}  // namespace corral::terminal
