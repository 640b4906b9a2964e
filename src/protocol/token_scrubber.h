#pragma once

#include <string>

namespace corral::protocol {

// GitHub's API puts tokens of its own making into its JSON: `temp_clone_token`, and `token=` in
// links such as `download_url`. This overwrites them with as many asterisks, as the text passes.
class TokenScrubber {
 public:
  std::string feed(std::string json);

 private:
  enum class Value { Other, Token, Link };

  void read_outside(char letter);
  bool hides(char letter);

  bool in_string_ = false;
  bool escaped_ = false;
  bool in_token_ = false;
  Value value_ = Value::Other;  // what the current or next string is
  std::string recent_;          // the end of the current or last string
};

}  // namespace corral::protocol
