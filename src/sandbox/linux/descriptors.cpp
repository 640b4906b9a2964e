#include "sandbox/linux/descriptors.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace corral::sandbox {

void close_all_but(std::vector<int> kept) {
  std::ranges::sort(kept);
  int first = STDERR_FILENO + 1;
  for (const int fd : kept) {
    if (fd > first) check(close_range(first, fd - 1, 0), "close descriptors");
    first = std::max(first, fd + 1);
  }
  check(close_range(first, ~0U, 0), "close descriptors");
}

}  // namespace corral::sandbox
