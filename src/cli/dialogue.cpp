#include "cli/dialogue.h"

#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace corral::cli {

void print_output(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw_errno("write to standard output");
}

bool can_ask_user() {
  return isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
}

bool is_colour_welcome() {
  const char* refused = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (refused == nullptr || *refused == 0) && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
}

std::optional<std::string> ask_for_line(std::string_view question) {
  tcflush(STDIN_FILENO, TCIFLUSH);
  write_all(STDERR_FILENO, "corral: " + printable(question) + " ");
  std::array<char, 256> line{};
  const ssize_t count = read(STDIN_FILENO, line.data(), line.size());
  if (count <= 0) {
    write_all(STDERR_FILENO, "\n");
    return std::nullopt;
  }
  return lowercase(trim({line.data(), static_cast<std::size_t>(count)}));
}

UserAnswer ask_user(std::string_view question) {
  const std::optional<std::string> answer = ask_for_line(std::string(question) + " [y/N]");
  if (!answer) return UserAnswer::Gone;
  return answer == "y" || answer == "yes" ? UserAnswer::Yes : UserAnswer::No;
}

}  // namespace corral::cli
