#pragma once

#include <cstdint>
#include <optional>

namespace corral::sandbox {

// A seccomp filter for the limits whose figures are known only at the launch.
struct LimitFilter {
  // A larger `fallocate` would be over before any watchdog saw it. It fails as on a file system
  // that lacks the call, so the C library falls back on writing, which can be stopped in time.
  std::optional<std::uint64_t> largest_allocation;
  // Calls that set RLIMIT_CORE succeed and do nothing. Programs that turn their dumps off, such as
  // ssh-agent, would quit if that failed.
  bool fixes_core_limit = false;
};

// In the command's process, while it still has capabilities.
void install_limit_filter(const LimitFilter& filter);

}  // namespace corral::sandbox
