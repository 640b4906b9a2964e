#include "sandbox/linux/init/limits/memory_tally.h"

#include <algorithm>

#include "sandbox/linux/init/limits/space.h"

namespace corral::sandbox {

// How much of a mapping is filled shows only where a process has touched it, and that process may
// be gone. So the rest counts as far as the host's shared memory has grown.
std::uint64_t MemoryTally::total() const {
  std::uint64_t anonymous = 0;
  std::uint64_t touched = 0;
  for (const ProcessMemory& process : processes) {
    anonymous += process.tables + process.anonymous;
    touched += process.shared;
  }
  std::uint64_t known = named;
  for (const auto& [inode, bytes] : open) known += bytes;
  std::uint64_t mapped = 0;
  for (const auto& [inode, bytes] : mappings) mapped += open.contains(inode) ? 0 : bytes;
  return anonymous + queued + known +
         std::min(mapped, excess(std::max(touched, host_growth), known));
}

std::uint64_t MemoryTally::at_least() const {
  std::uint64_t gained = 0;
  std::uint64_t largest = 0;
  std::uint64_t shared = named;
  for (const ProcessMemory& process : processes) {
    gained += process.gained;
    largest = std::max(largest, process.anonymous + process.tables);
    shared = std::max(shared, process.shared);
  }
  return std::max(gained, largest) + shared + queued;
}

}  // namespace corral::sandbox
