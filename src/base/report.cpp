#include "base/report.h"

#include <termios.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.h"
#include "base/rewrite.h"
#include "base/text.h"

namespace corral {

std::string render(const Error& error) {
  std::size_t width = 0;
  for (const Fix& fix : error.fixes()) width = std::max(width, fix.label.size());
  std::string text = "corral: " + printable(error.what()) + "\n";
  for (const Fix& fix : error.fixes()) {
    text += "  " + printable(fix.label) + ":" + std::string(width - fix.label.size() + 2, ' ') +
            printable(fix.action) + "\n";
  }
  return text;
}

void report(const Error& error) {
  termios modes{};
  const bool is_raw = tcgetattr(STDERR_FILENO, &modes) == 0 && (modes.c_oflag & OPOST) == 0;
  write_all(STDERR_FILENO, is_raw ? with_carriage_returns(render(error)) : render(error));
}

void report(std::string_view line) {
  report(Error(std::string(line)));
}

}  // namespace corral
