#include "sandbox/linux/init/process_ids.h"

#include <fcntl.h>

#include <cstdint>
#include <string>

#include "base/numbers.h"

namespace corral::sandbox {

void scatter_process_ids(const Fd& kernel_settings) {
  constexpr std::uint64_t kLowest = 1000;
  const Fd last(openat(kernel_settings.get(), "kernel/ns_last_pid", O_WRONLY | O_CLOEXEC));
  // The kernel refuses a number above pid_max, which is 4,194,304 or, by old custom, 32,768.
  for (const std::uint64_t range : {4'000'000, 30'000}) {
    if (!last || write_all(last.get(), std::to_string(kLowest + random_bits() % range))) return;
  }
}

}  // namespace corral::sandbox
