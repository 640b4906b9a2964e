#include "policy/glob.h"

#include <fnmatch.h>

#include <string>
#include <vector>

#include "base/text.h"

namespace corral::policy {

bool is_glob(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

bool matches_name(std::string_view pattern, std::string_view name) {
  return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
}

bool matches_path(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> names = split(path, '/');
  // reached[n]: the pattern so far can match the first n names. No backtracking, so no blow-up.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const std::string_view part : split(pattern, '/')) {
    if (part == "**") {
      for (std::size_t n = 1; n <= names.size(); ++n) reached[n] = reached[n] || reached[n - 1];
      continue;
    }
    for (std::size_t n = names.size(); n > 0; --n) {
      reached[n] = reached[n - 1] && matches_name(part, names[n - 1]);
    }
    reached[0] = false;
  }
  return reached.back();
}

bool may_match_within(std::string_view pattern, std::string_view folder) {
  const std::vector<std::string_view> parts = split(pattern, '/');
  const std::vector<std::string_view> names = split(folder, '/');
  for (std::size_t at = 0; at < parts.size() && at < names.size() && parts[at] != "**"; ++at) {
    if (!matches_name(parts[at], names[at])) return false;
  }
  return true;
}

}  // namespace corral::policy
