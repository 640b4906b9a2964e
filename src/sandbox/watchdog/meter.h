#pragma once

#include <cstdint>
#include <optional>

namespace corral::sandbox {

// How a platform finds out a sandbox's use of one resource.
class Meter {
 public:
  virtual ~Meter() = default;

  // A figure that costs microseconds and rises at least as much as the use. Only changes matter.
  virtual std::uint64_t hint() = 0;

  // Does one short step of a measurement. The last step returns the use.
  virtual std::optional<std::uint64_t> step() = 0;

  std::uint64_t measure() {
    for (;;) {
      if (const std::optional<std::uint64_t> used = step()) return *used;
    }
  }
};

}  // namespace corral::sandbox
