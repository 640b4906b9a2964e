#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace corral::terminal {

// Tells the user's own keys from the rest of what a terminal sends. The command can make it send
// replies and events, so none of those may pass for a key.
class KeyReader {
 public:
  enum class Token : std::uint8_t {
    None,  // part of a sequence or of pasted text, a reply or an event
    Key,   // also the release of a mouse button, which ends a selection
    ControlV,
    PasteStart,
    PasteEnd,
  };

  // What ends with this byte.
  Token take(char byte);

  // The bytes of the last token.
  [[nodiscard]] std::string_view last() const { return sequence_; }

  // To be called after each read. An old-style mouse report has no end that can be relied on.
  void end_read();

 private:
  enum class State : std::uint8_t { Text, Escape, Control, String, Mouse };

  Token take_after_escape(char byte);
  Token end_control_sequence();

  State state_ = State::Text;
  std::string sequence_;
  bool is_in_paste_ = false;
};

}  // namespace corral::terminal
