#include "host/platform.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "base/error.h"

namespace corral {

std::string own_program() {
  std::array<char, PATH_MAX> path{};
  check(readlink("/proc/self/exe", path.data(), path.size() - 1), "read /proc/self/exe");
  return path.data();
}

}  // namespace corral
