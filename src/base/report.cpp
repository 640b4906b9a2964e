#include "base/report.h"

#include <unistd.h>

#include <algorithm>

#include "base/fd.h"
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
  write_all(STDERR_FILENO, render(error));
}

void report(std::string_view line) {
  report(Error(std::string(line)));
}

}  // namespace corral
