#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "terminal/output_filter.h"

namespace corral::terminal {

// Keeps a terminal's replies to the sandbox from the user's shell. A terminal answers in order, so
// once it has answered a query of corral's own, no reply is left.
class TerminalReplies {
 public:
  // Takes all that is read from the terminal.
  void note(std::string_view keys);

  // That query, to be written after the last output.
  static std::string last_query(OutputFilter& filter);

  // Reads up to its answer, or gives up on a terminal that is silent.
  void discard(int terminal, const OutputFilter& filter);

 private:
  std::uint64_t status_replies_ = 0;
  std::size_t matched_ = 0;
};

// What a terminal would reply to this output, for a run that has none. Programs wait for these
// answers as they start, and some give up without.
std::string answers_to(std::string_view output);

}  // namespace corral::terminal
