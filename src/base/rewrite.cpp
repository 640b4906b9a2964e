#include "base/rewrite.h"

namespace corral {

std::size_t replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::size_t count = 0;
  for (std::size_t at = 0; !from.empty() && (at = text.find(from, at)) != std::string::npos;
       at += to.size(), ++count) {
    text.replace(at, from.size(), to);
  }
  return count;
}

std::string with_carriage_returns(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\n') result += '\r';
    result += letter;
  }
  return result;
}

}  // namespace corral
