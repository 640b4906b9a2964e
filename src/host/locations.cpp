#include "host/locations.h"

#include <algorithm>
#include <array>

#include "base/path.h"

namespace corral::host {

bool is_kernel_path(std::string_view path) {
  return is_within(path, "/proc") || (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
}

bool can_be_project(const Locations& locations) {
  constexpr auto kShared = std::to_array<std::string_view>(
      {"/tmp", "/var", "/var/tmp", "/run", "/dev/shm", "/private", "/private/tmp", "/private/var",
       "/private/var/tmp", "/Volumes"});
  return !is_within(locations.home, locations.project) && !is_kernel_path(locations.project) &&
         !is_within(locations.project, "/sys") &&
         std::ranges::count(kShared, locations.project) == 0;
}

}  // namespace corral::host
