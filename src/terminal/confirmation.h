#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "terminal/desktop.h"
#include "terminal/keys.h"

namespace corral::terminal {

// A question on a screen of its own, while the command's output waits. The command can draw the
// same screen, or ask for any key at the right moment. But it cannot read this one, so only a user
// who does learns the number that means yes.
class Confirmation {
 public:
  static constexpr std::chrono::seconds kPatience{60};

  explicit Confirmation(UserQuestion question);

  [[nodiscard]] std::string draw() const;
  static std::string erase();

  // Returns their echo. Letters do nothing, as the user may still be typing for the command.
  std::string take_keys(std::string_view keys);

  // Nothing while it is open.
  [[nodiscard]] std::optional<bool> verdict() const;

  void answer(bool yes) const { question_.answer(yes); }

 private:
  UserQuestion question_;
  std::string code_;
  std::string typed_;
  KeyReader reader_;
  bool is_refused_ = false;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace corral::terminal
