#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "terminal/desktop.h"
#include "terminal/keys.h"

namespace corral::terminal {

// Lets the user's own key be the consent for one image in, or one text out.
class ClipboardGate {
 public:
  static constexpr std::chrono::seconds kCopyWindow{5};

  // With none, every copy is blocked.
  explicit ClipboardGate(std::shared_ptr<Desktop> desktop) : desktop_(std::move(desktop)) {}

  // Returns the keys for the command. If it takes bracketed pastes, Ctrl-V and the paths of dropped
  // files may have become the paths of images.
  std::string pass_keys(std::string_view keys, bool takes_pastes);

  // Takes the base64 of an OSC 52, and returns what the terminal gets: a new one, or a message.
  std::string pass_copy(std::string_view encoded);

 private:
  using Clock = std::chrono::steady_clock;

  std::string block_copy(std::string_view reason);

  std::shared_ptr<Desktop> desktop_;
  KeyReader reader_;
  Clock::time_point may_copy_until_;
  Clock::time_point next_message_;
  std::string copied_;  // since the last key
};

std::string copy_sequence(std::string_view encoded);

}  // namespace corral::terminal
