#pragma once

// What passes between the guard and the library that git loads in the sandbox. No lock rests on it:
// the guard does nothing on request that it would not let the command do anyway.

#include <cstdint>

namespace corral::sandbox {

// In kGuardFolder, a pipe. A request is "TOKEN PATH" and a zero byte: remove this covered file, or
// this covered folder if it is empty. The answer is a link named TOKEN whose target is an errno.
inline constexpr const char* kRemovalsName = "removals";

// In kGuardFolder, a list of these. A copy that still has that size and time stands for the file.
inline constexpr const char* kOriginalsName = "originals";

struct OriginalFile {
  std::uint64_t copy_inode = 0;
  std::uint64_t size = 0;
  std::uint64_t modified = 0;  // in nanoseconds, as is `changed`
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t changed = 0;
};

// In kLinkedCopies, a link that the command made keeps its own text under this ending.
inline constexpr const char* kLinkTextSuffix = ".link";

// And this ending marks a copy whose link the command has removed.
inline constexpr const char* kRemovedSuffix = ".removed";

}  // namespace corral::sandbox
