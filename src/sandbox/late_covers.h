#pragma once

// Covers for files that appear while the command runs, on a platform whose rules name no patterns.

#include <cstdint>
#include <optional>

namespace corral::plan {
struct Mount;
}  // namespace corral::plan

namespace corral::sandbox {

// One thread at a time may use it, and that need not be the supervisor's own.
class LateCovers {
 public:
  // By the processes of the sandbox. Only a change in these numbers means anything.
  struct Written {
    std::uint64_t to_new_pages = 0;  // of files on a disk, as each new file has
    std::uint64_t to_anything = 0;   // terminals and pipes too
  };

  virtual ~LateCovers() = default;

  // Puts a mount of the kind Hide, Freeze or Text in place, unless it is there already. False if
  // the sandbox shows no such path now, or has ended. If the mount fails, the run is ended.
  virtual bool cover(const plan::Mount& mount) = 0;

  // Nothing if the kernel does not tell.
  virtual std::optional<Written> written() = 0;
};

}  // namespace corral::sandbox
