#include "terminal/keys.h"

#include <algorithm>
#include <array>
#include <utility>

namespace corral::terminal {
namespace {

constexpr std::size_t kLongestKey = 64;

// Under kitty's keyboard protocol, also with Num Lock, and under xterm's modifyOtherKeys.
constexpr auto kControlVSequences = std::to_array<std::string_view>(
    {"\033[118;5u", "\033[118;5:1u", "\033[118;133u", "\033[118;133:1u", "\033[27;5;118~"});

}  // namespace

KeyReader::Token KeyReader::take(char byte) {
  if (state_ == State::Mouse) return Token::None;
  const bool is_control = static_cast<unsigned char>(byte) < ' ';
  if (state_ == State::Text || byte == '\033') sequence_.clear();
  if (sequence_.size() < kLongestKey) sequence_ += byte;
  if (byte == '\033') {
    state_ = State::Escape;
    return Token::None;
  }
  if (state_ == State::Escape) return take_after_escape(byte);
  if (state_ == State::Control && !is_control) {
    return byte >= '@' ? end_control_sequence() : Token::None;
  }
  if (state_ == State::String && !is_control) return Token::None;
  // No reply holds a control character but the bell that ends it.
  const bool ends_reply = std::exchange(state_, State::Text) == State::String && byte == '\a';
  if (ends_reply || is_in_paste_) return Token::None;
  sequence_ = byte;
  return byte == '\026' ? Token::ControlV : Token::Key;
}

void KeyReader::end_read() {
  if (state_ == State::Mouse) state_ = State::Text;
}

KeyReader::Token KeyReader::take_after_escape(char byte) {
  if (byte == '[') {
    state_ = State::Control;
  } else if (std::string_view("]PX^_").find(byte) != std::string_view::npos) {
    state_ = State::String;
  } else {
    state_ = State::Text;
    if (byte == '\\' || is_in_paste_) return Token::None;
    // The Escape key came just before.
    sequence_ = byte;
    return byte == '\026' ? Token::ControlV : Token::Key;
  }
  return Token::None;
}

KeyReader::Token KeyReader::end_control_sequence() {
  state_ = sequence_ == "\033[M" ? State::Mouse : State::Text;
  if (sequence_ == "\033[200~" || sequence_ == "\033[201~") {
    is_in_paste_ = sequence_ == "\033[200~";
    return is_in_paste_ ? Token::PasteStart : Token::PasteEnd;
  }
  if (is_in_paste_) return Token::None;
  if (std::ranges::count(kControlVSequences, sequence_) > 0) return Token::ControlV;
  const bool is_key = sequence_.find_first_of("?>=<") == std::string::npos &&
                      std::string_view("u~ABCD").find(sequence_.back()) != std::string_view::npos;
  const bool is_release = sequence_.starts_with("\033[<") && sequence_.ends_with('m');
  return is_key || is_release ? Token::Key : Token::None;
}

}  // namespace corral::terminal
