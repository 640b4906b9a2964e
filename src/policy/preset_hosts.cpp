#include "policy/preset_hosts.h"

#include <string_view>

#include "policy/presets.h"

namespace corral::policy {

// Searched as text, so that a launch parses no preset that it does not use. A unit test holds the
// result to the parsed rules.
std::vector<std::string> preset_hosts() {
  constexpr std::string_view kKey = "host: ";
  std::vector<std::string> hosts;
  for (const EmbeddedFile& file : preset_profiles()) {
    for (std::string_view rest = file.text; rest.find(kKey) != std::string_view::npos;) {
      rest.remove_prefix(rest.find(kKey) + kKey.size());
      if (rest.starts_with('"')) rest.remove_prefix(1);
      hosts.emplace_back(rest.substr(0, rest.find_first_of("\",}\n")));
    }
  }
  return hosts;
}

}  // namespace corral::policy
