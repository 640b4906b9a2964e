#include "terminal/named_descriptors.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"

namespace corral::terminal {

std::set<int> named_descriptors(const plan::LaunchSpec& spec) {
  std::set<int> numbers;
  for (const std::string_view word : spec.command.words) {
    // A script or a prompt that mentions one is not a shell's substitution.
    if (word.find_first_of(" \t\n") != std::string_view::npos) continue;
    for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
      for (std::size_t at = 0; (at = word.find(folder, at)) != std::string_view::npos;) {
        at += folder.size();
        const int number = number_at_start<int>(word.substr(at)).value_or(0);
        // Each of corral's own closes on exec.
        if (number > STDERR_FILENO && fcntl(number, F_GETFD) == 0) numbers.insert(number);
      }
    }
  }
  if (spec.gvisor && !numbers.empty()) {
    throw Error(fmt::format("the command names descriptor {}, and under gVisor it gets only the "
                            "standard streams",
                            *numbers.begin()),
                {{"fix", "pass the data on standard input, or in a file in the project"}});
  }
  return numbers;
}

}  // namespace corral::terminal
