#pragma once

// Which escape sequences may reach the user's terminal. Whatever is not listed is dropped.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace corral::terminal {

enum class SequenceUse : std::uint8_t {
  Forbidden,
  Output,  // changes what is shown, or how keys are sent
  Query,   // makes the terminal send text of its own choosing, at once or on an event
};

// CSI, an optional private marker, numbers, intermediate bytes and a final byte.
struct ControlSequence {
  std::string name;          // all but the numbers: "?h" for CSI ? 25 h
  std::vector<int> numbers;  // never empty; 0 where left out; without sub-parameters
};

// `body` is what follows CSI. Nothing if terminals could read it in different ways.
std::optional<ControlSequence> parse_control_sequence(std::string_view body);

SequenceUse use_of_control_sequence(const ControlSequence& sequence);
SequenceUse use_of_escape(std::string_view body);   // what follows ESC
SequenceUse use_of_command(std::string_view body);  // between OSC and its terminator

// Whether a private mode (CSI ? N h) is on in a terminal that was left alone.
bool is_on_by_default(int private_mode);

}  // namespace corral::terminal
