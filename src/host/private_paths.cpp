#include "host/private_paths.h"

#include <unistd.h>

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "host/find_locations.h"
#include "host/guard_list.h"

namespace corral::host {
namespace {

bool ends_in_a_hash(std::string_view name) {
  constexpr std::size_t kDigits = 32;
  if (name.size() <= kDigits / 2) return false;
  const std::string folded = fold_case(name);
  return folded.size() > kDigits &&
         folded.find_last_not_of("0123456789abcdef") == folded.size() - kDigits - 1;
}

bool is_project_state_name(std::string_view name) {
  if (!ends_in_a_hash(name)) return false;
  try {
    static const std::string kProjects(parent_of(find_locations().project_state));
    return access(join_path(kProjects, name).c_str(), F_OK) == 0;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

bool names_project_state(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), is_project_state_name);
}

}  // namespace corral::host
