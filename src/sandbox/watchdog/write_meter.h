#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace corral::sandbox {

struct DiskAmount {
  std::uint64_t bytes = 0;
  std::uint64_t files = 0;
};

// How a platform tells the run's writes to one file system from other programs'.
class WriteMeter {
 public:
  virtual ~WriteMeter() = default;

  // Counts from now on. At first it counts from the launch.
  virtual void restart() = 0;

  // Does one short step of finding out whether the run has taken more than either amount. The last
  // step returns the answer.
  virtual std::optional<bool> has_taken_over(const DiskAmount& allowed) = 0;

  // Once the run's processes are gone: frees space that they preallocated and never wrote, for as
  // long as `is_needed` says. No file's size or content changes.
  virtual void release_preallocated(const std::function<bool()>& /*is_needed*/) {}
};

}  // namespace corral::sandbox
