#pragma once

#include <sys/statfs.h>

#include <cstdint>

#include "base/error.h"
#include "base/fd.h"

namespace corral::sandbox {

// How much of a file system is taken.
struct Space {
  std::uint64_t bytes = 0;
  std::uint64_t files = 0;
  bool full = false;
};

inline Space taken_space(const Fd& within) {
  struct statfs system {};
  check(fstatfs(within.get(), &system), "measure a file system");
  return {.bytes = (system.f_blocks - system.f_bfree) * system.f_frsize,
          .files = system.f_files - system.f_ffree,
          .full = system.f_bfree == 0 || system.f_ffree == 0};
}

// How far `amount` is above `base`, if at all.
inline std::uint64_t excess(std::uint64_t amount, std::uint64_t base) {
  return amount > base ? amount - base : 0;
}

}  // namespace corral::sandbox
