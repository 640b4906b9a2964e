#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "terminal/screen_state.h"
#include "terminal/sequence.h"

namespace corral::terminal {

// Makes the sandbox's output safe for a terminal. It emits only whole UTF-8 characters and whole
// allowed sequences, so the terminal's parser is never in a state that this one does not know.
// How the input is cut into pieces makes no difference to the output.
class OutputFilter {
 public:
  static constexpr std::size_t kLongestControlSequence = 256;
  static constexpr std::size_t kLongestCommand = 8192;  // a title or a link
  static constexpr std::size_t kLongestCopy = 400 << 10;

  // A worker parses all but plain text.
  std::string feed(std::string_view bytes);
  // In the worker, or for corral's own text.
  std::string parse(std::string_view bytes);

  // Queries are dropped while someone else would read the reply.
  void allow_queries(bool allowed) { queries_allowed_ = allowed; }
  [[nodiscard]] std::uint64_t queries() const { return queries_; }
  [[nodiscard]] std::uint64_t status_queries() const { return status_queries_; }  // CSI 5 n

  // The base64 of the last text that the command meant for the clipboard, or empty. It is never
  // part of the output.
  std::string take_copy() { return std::exchange(copy_, {}); }

  [[nodiscard]] const ScreenState& screen() const { return screen_; }

  // The whole state travels to the worker and back.
  auto fields() {
    auto& [state, character, body, spoiled, output, queries_allowed, queries, status, screen,
           copy] = *this;
    return std::tie(state, character, body, spoiled, queries_allowed, queries, status, screen,
                    copy);
  }

 private:
  enum class State : std::uint8_t { Text, Escape, Control, Command, CommandEnd, DroppedString };

  void decode(unsigned char byte);
  void take_character(std::string_view character);
  void take_ascii(char byte);
  void take_control_character(char byte);
  void take_in_escape(char byte);
  void enter(State state);
  void collect(std::string_view bytes, std::size_t limit);
  bool admit(SequenceUse use);
  void end_control_sequence();
  void end_command(std::string_view terminator);

  State state_ = State::Text;
  std::string character_;  // the start of a UTF-8 character
  std::string body_;
  bool spoiled_ = false;  // the sequence is too long, or holds what it should not
  std::string output_;

  bool queries_allowed_ = true;
  std::uint64_t queries_ = 0;
  std::uint64_t status_queries_ = 0;
  ScreenState screen_;
  std::string copy_;
};

}  // namespace corral::terminal
