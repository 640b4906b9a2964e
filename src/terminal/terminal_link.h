#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"
#include "terminal/clipboard_gate.h"
#include "terminal/confirmation.h"
#include "terminal/output_filter.h"
#include "terminal/recording.h"
#include "terminal/replies.h"
#include "terminal/user_terminal.h"

namespace corral::terminal {

// Joins the sandbox's pty to the user's terminal, on one thread.
//
// The terminal is left as it is, and shared with the shell and the rest of a pipeline, until the
// command changes its pty's modes or sends a query. From then on it is raw and every key is the
// command's.
class TerminalLink {
 public:
  // `modes` are those that the pty was made with. `is_input`: it is the command's standard input.
  TerminalLink(UserTerminal& user, Fd master, const termios& modes, bool is_input,
               Recording* recording, std::shared_ptr<Desktop> desktop);

  // Waits for something to do and does it. Returns early when `wake` is readable.
  void turn(int wake);

  void ask(UserQuestion question);
  void copy_size();
  void suspend();
  void resume();
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] termios pty_modes() const;
  [[nodiscard]] bool command_changed_modes() const;
  [[nodiscard]] bool command_is_reading() const;
  void follow_command();
  void take_terminal();
  void give_terminal_back(Clock::time_point deadline);
  void hang_up();

  [[nodiscard]] bool wants_keys() const;
  void offer_keys();
  bool command_awaits_line();
  void read_lines();
  bool read_keys();
  void note_keys(std::string_view keys);
  void write_keys();
  void discard_replies();

  void follow_question();
  void close_question(bool yes);

  bool read_output();
  void write_output();
  void flush_output(Clock::time_point deadline);

  UserTerminal& user_;
  Fd master_;
  Fd peer_;
  termios first_modes_;
  bool is_input_;
  Recording* recording_;  // or null

  OutputFilter filter_;
  std::string output_;  // on its way to the terminal
  std::string keys_;    // on their way to the pty
  std::string echo_;    // what the pty will echo that the terminal has echoed already

  bool foreground_;
  bool interactive_ = false;  // the command has had the terminal, and gets it back after fg
  bool holding_output_ = false;
  bool suspended_ = false;
  bool screen_undone_ = false;
  bool owes_redo_ = false;
  bool typed_suspend_ = false;
  std::optional<int> keys_left_;  // how many were last seen waiting in the terminal
  Clock::time_point next_search_;
  Clock::time_point next_stop_;
  std::chrono::milliseconds interval_;

  std::uint64_t settled_queries_ = 0;
  TerminalReplies replies_;

  ClipboardGate clipboard_;
  std::optional<Confirmation> question_;
  std::optional<Clock::time_point> true_size_due_;
};

}  // namespace corral::terminal
