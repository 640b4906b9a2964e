#pragma once

#include <termios.h>

#include <mutex>
#include <optional>

#include "base/fd.h"
#include "sandbox/command_streams.h"

namespace corral::terminal {

bool is_controlling_terminal(int fd);
bool have_same_modes(const termios& one, const termios& other);

// The terminal that corral was started on. Any thread may use it; nothing here waits.
class UserTerminal {
 public:
  // `in_pipeline`: other programs are likely to write to it too.
  UserTerminal(int stream, bool in_pipeline);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] bool in_foreground() const;
  [[nodiscard]] termios modes() const;

  // How the sandbox's pty starts out.
  [[nodiscard]] sandbox::CommandStreams::Terminal describe() const;

  void make_raw();
  void restore();
  void notice_changes();  // it no longer counts as raw if another program has set its modes
  [[nodiscard]] bool is_raw() const;

 private:
  struct Change {
    termios before;
    termios after;
  };

  Fd fd_;
  bool controlling_;
  bool in_pipeline_;
  mutable std::mutex mutex_;
  std::optional<Change> change_;
};

}  // namespace corral::terminal
