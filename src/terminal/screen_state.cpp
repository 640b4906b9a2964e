#include "terminal/screen_state.h"

#include <algorithm>

namespace corral::terminal {
namespace {

constexpr std::size_t kMostKeyboardPushes = 64;

std::string private_mode_sequence(int mode, bool on) {
  return "\033[?" + std::to_string(mode) + (on ? "h" : "l");
}

}  // namespace

std::string ScreenState::Keyboard::undo() const {
  std::string text;
  if (!pushed.empty()) text += "\033[<" + std::to_string(pushed.size()) + "u";
  if (base_changed) text += "\033[=0u";
  return text;
}

std::string ScreenState::Keyboard::redo() const {
  std::string text;
  for (const int flags : pushed) text += "\033[>" + std::to_string(flags) + "u";
  return text;
}

void ScreenState::note_control_sequence(const ControlSequence& sequence, std::string_view text) {
  const std::string& name = sequence.name;
  const std::vector<int>& numbers = sequence.numbers;
  const bool any_number = std::ranges::any_of(numbers, [](int number) { return number != 0; });
  if (name == "m") {
    note_setting("\033[m", any_number);
  } else if (name == "?h" || name == "?l") {
    for (const int mode : numbers) note_private_mode(mode, name == "?h");
  } else if ((name == "h" || name == "l") && numbers[0] == 4) {
    note_setting("\033[4l", name == "h", text);
  } else if (name == "r") {
    note_setting("\0337\033[r\0338", any_number);  // resetting the margins moves the cursor
  } else if (name == " q") {
    note_setting("\033[0 q", any_number, text);
  } else if (name == ">m") {
    note_setting("\033[>4m", numbers.size() > 1 && numbers[1] != 0, text);
  } else if (name == ">u" || name == "<u" || name == "=u") {
    note_keyboard(sequence);
  }
}

void ScreenState::note_escape(std::string_view body) {
  if (body == "=" || body == ">") note_setting("\033>", body == "=", "\033=");
  if (body.starts_with('(')) note_setting("\033(B", body != "(B");
}

void ScreenState::note_command(std::string_view body) {
  const std::string number(body.substr(0, body.find(';')));
  if (number == "8") {
    note_setting("\033]8;;\033\\", body.find(';', 2) + 1 != body.size());
  } else if (body.starts_with("9;4;")) {
    note_setting("\033]9;4;0\a", !body.starts_with("9;4;0"));
  } else if (body == "104" || number == "110" || number == "111" || number == "112") {
    note_setting("\033]" + number + "\a", false);
  } else if (body.find('?') == std::string_view::npos) {
    if (number == "4") note_setting("\033]104\a", true);
    if (number.size() == 2) note_setting("\033]1" + number + "\a", true);
  }
}

void ScreenState::note_shift(bool shifted_out) {
  note_setting("\017", shifted_out);
}

bool ScreenState::has_room_for(const ControlSequence& sequence) const {
  return sequence.name != ">u" ||
         keyboards_.at(alternate_screen_ != 0 ? 1 : 0).pushed.size() < kMostKeyboardPushes;
}

std::string ScreenState::undo() const {
  std::string text;
  if (alternate_screen_ != 0) {
    text += keyboards_[1].undo() + private_mode_sequence(alternate_screen_, false);
  }
  text += keyboards_[0].undo();
  for (const auto& setting : settings_) text += setting.first;
  return text;
}

std::string ScreenState::redo() const {
  std::string text = keyboards_[0].redo();
  if (alternate_screen_ != 0) {
    text += private_mode_sequence(alternate_screen_, true) + keyboards_[1].redo();
  }
  for (const auto& setting : settings_) text += setting.second;
  return text;
}

void ScreenState::note_private_mode(int mode, bool on) {
  if (mode == 47 || mode == 1047 || mode == 1049) {
    alternate_screen_ = on ? mode : 0;
  } else if (mode != 1048) {  // which saves the cursor, and is no mode
    const bool usual = is_on_by_default(mode);
    note_setting(private_mode_sequence(mode, usual), on != usual, private_mode_sequence(mode, on));
  }
}

void ScreenState::note_keyboard(const ControlSequence& sequence) {
  Keyboard& keyboard = keyboards_.at(alternate_screen_ != 0 ? 1 : 0);
  const int number = sequence.numbers[0];
  if (sequence.name == ">u") {
    keyboard.pushed.push_back(number);
  } else if (sequence.name == "<u") {
    const std::size_t count = std::min<std::size_t>(std::max(number, 1), keyboard.pushed.size());
    keyboard.pushed.resize(keyboard.pushed.size() - count);
  } else if (keyboard.pushed.empty()) {
    const bool replaces = sequence.numbers.size() == 1 || sequence.numbers[1] <= 1;
    keyboard.base_changed = number != 0 || (keyboard.base_changed && !replaces);
  }
}

void ScreenState::note_setting(std::string_view undo, bool changed, std::string_view redo) {
  if (changed) {
    settings_[std::string(undo)] = redo;
  } else if (const auto found = settings_.find(undo); found != settings_.end()) {
    settings_.erase(found);
  }
}

}  // namespace corral::terminal
