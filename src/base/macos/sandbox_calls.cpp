#include "base/macos/sandbox_calls.h"

#include <unistd.h>

#include <vector>

#include "base/error.h"

namespace corral {

void enter_seatbelt(const std::string& profile,
                    const std::map<std::string, std::string>& parameters) {
  std::vector<const char*> pairs;
  for (const auto& [name, value] : parameters) {
    pairs.insert(pairs.end(), {name.c_str(), value.c_str()});
  }
  pairs.push_back(nullptr);
  char* error = nullptr;
  if (sandbox_init_with_parameters(profile.c_str(), 0, pairs.data(), &error) == 0) return;
  const std::string reason = error != nullptr ? error : "it gave no reason";
  sandbox_free_error(error);
  const bool is_nested = sandbox_check(getpid(), nullptr, 0) > 0;
  throw Error(is_nested ? "corral is in a Seatbelt sandbox already, and they do not nest"
                        : "Seatbelt refused the profile: " + reason);
}

}  // namespace corral
