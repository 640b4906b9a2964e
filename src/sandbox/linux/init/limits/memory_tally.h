#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <vector>

namespace corral::sandbox {

struct ProcessMemory {
  pid_t task = 0;  // a thread that is alive
  pid_t parent = 0;
  std::uint64_t tables = 0;
  std::uint64_t anonymous = 0;  // at first with the pages that it shares since a fork, in full
  std::uint64_t shared = 0;     // likewise
  std::uint64_t gained = 0;     // of `anonymous`, since it was first seen: no other gained those
};

// What one measurement has found so far.
struct MemoryTally {
  std::vector<ProcessMemory> processes;
  std::uint64_t named = 0;                          // temporary files and System V segments
  std::map<std::uint64_t, std::uint64_t> open;      // memfds, by inode
  std::map<std::uint64_t, std::uint64_t> mappings;  // how far each shared object is mapped
  std::uint64_t queued = 0;                         // on Unix sockets
  std::uint64_t host_growth = 0;                    // of shared memory, since the launch

  [[nodiscard]] std::uint64_t total() const;

  // True however the processes share their pages.
  [[nodiscard]] std::uint64_t at_least() const;
};

}  // namespace corral::sandbox
