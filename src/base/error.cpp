#include "base/error.h"

#include <array>
#include <system_error>

namespace corral {
namespace {

std::vector<Fix> fixes_for(int code) {
  if (code == EMFILE) return {{"raise the limit on descriptors", "ulimit -n 4096"}};
  if (code == ENFILE) return {{"raise the machine's limit", "sudo sysctl fs.file-max=2097152"}};
  return {};
}

}  // namespace

SystemError::SystemError(std::string_view action, int code)
    : Error("cannot " + std::string(action) + ": " + std::generic_category().message(code),
            fixes_for(code)),
      action_(action),
      code_(code) {}

void throw_errno(std::string_view action, std::string_view subject) {
  const int code = errno;
  std::string text(action);
  if (!subject.empty()) text.append(" ").append(subject);
  throw SystemError(text, code);
}

std::string_view name_of(ErrorCode code) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"other", "usage", "policy", "untrusted", "unenforceable",
                                       "secrets-found", "network", "workspace", "launch"});
  static_assert(kNames.size() == static_cast<std::size_t>(ErrorCode::Launch) + 1);
  return kNames.at(static_cast<std::size_t>(code));
}

}  // namespace corral
