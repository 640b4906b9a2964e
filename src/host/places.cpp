#include "host/places.h"

#include <algorithm>
#include <array>

#include "base/path.h"

namespace corral {

bool is_kernel_path(std::string_view path) {
  return is_within(path, "/proc") || (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
}

bool can_be_project(const Places& places) {
  constexpr auto kShared = std::to_array<std::string_view>(
      {"/tmp", "/var", "/var/tmp", "/run", "/dev/shm", "/private", "/private/tmp", "/private/var",
       "/private/var/tmp", "/Volumes"});
  return !is_within(places.home, places.project) && !is_kernel_path(places.project) &&
         !is_within(places.project, "/sys") && std::ranges::count(kShared, places.project) == 0;
}

}  // namespace corral
