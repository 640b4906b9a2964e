#include "base/error.h"

#include <system_error>

namespace corral {

SystemError::SystemError(std::string_view action, int code)
    : Error("cannot " + std::string(action) + ": " + std::generic_category().message(code)),
      action_(action),
      code_(code) {}

void throw_errno(std::string_view action, std::string_view subject) {
  const int code = errno;
  std::string text(action);
  if (!subject.empty()) text.append(" ").append(subject);
  throw SystemError(text, code);
}

}  // namespace corral
