#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "terminal/sequence.h"

namespace corral::terminal {

// What the command has changed in the terminal and not changed back.
class ScreenState {
 public:
  // Each takes something that was passed on to the terminal; `text` is the whole of it.
  void note_control_sequence(const ControlSequence& sequence, std::string_view text);
  void note_escape(std::string_view body);
  void note_command(std::string_view body);
  void note_shift(bool shifted_out);

  // False for a push that would overfill the keyboard protocol's stack.
  [[nodiscard]] bool has_room_for(const ControlSequence& sequence) const;

  [[nodiscard]] bool is_on_alternate_screen() const { return alternate_screen_ != 0; }
  [[nodiscard]] bool takes_bracketed_pastes() const { return settings_.contains("\033[?2004l"); }

  [[nodiscard]] std::string undo() const;  // empty if nothing is left on
  [[nodiscard]] std::string redo() const;  // the modes again, after undo()

  auto fields() { return std::tie(alternate_screen_, keyboards_, settings_); }

 private:
  // kitty's keyboard protocol keeps one of these for each screen.
  struct Keyboard {
    bool base_changed = false;
    std::vector<int> pushed;

    auto fields() { return std::tie(base_changed, pushed); }
    [[nodiscard]] std::string undo() const;
    [[nodiscard]] std::string redo() const;
  };

  void note_private_mode(int mode, bool on);
  void note_keyboard(const ControlSequence& sequence);
  void note_setting(std::string_view undo, bool changed, std::string_view redo = {});

  int alternate_screen_ = 0;  // the mode that switched to it
  std::array<Keyboard, 2> keyboards_;
  std::map<std::string, std::string, std::less<>> settings_;  // how to undo each, and to redo it
};

}  // namespace corral::terminal
