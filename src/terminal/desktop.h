#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace corral::terminal {

// The user's desktop, as far as their own keys open it to the command. It is called on the
// terminal's thread.
class Desktop {
 public:
  virtual ~Desktop() = default;

  // Each returns the text to paste, which names copies that the command can read. Empty for none.
  virtual std::string paste_image() = 0;
  virtual std::string drop_images(std::string_view pasted) = 0;

  virtual void copy(const std::string& text) = 0;
  virtual void note_blocked_copy(std::string_view reason) = 0;
};

// For the user alone. The answer comes on the terminal's thread, unless the run ends first.
struct UserQuestion {
  std::string subject;  // such as a link; it may be longer than the screen
  std::string question;
  std::function<void(bool yes)> answer;
};

}  // namespace corral::terminal
