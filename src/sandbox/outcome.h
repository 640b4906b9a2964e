#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

namespace corral::sandbox {

enum class Limit : std::uint8_t { Memory, Cpu, Pids, Fds, Disk, Timeout };

struct Usage {
  std::chrono::milliseconds cpu{};
  std::uint64_t peak_memory = 0;
  std::uint32_t peak_processes = 0;
};

struct CurrentUse {
  std::chrono::milliseconds cpu{};  // so far
  std::uint64_t memory = 0;
  std::uint32_t processes = 0;  // and threads
};

// The processes that outlived the command and had to be ended. Of fixed size, as an outcome travels
// between processes as its bytes.
struct Leftovers {
  using Name = std::array<char, 16>;  // padded with zeros

  std::uint32_t count = 0;
  std::array<Name, 8> names{};  // of the first few
};

// The file system whose reserve a run came to.
struct LowDisk {
  std::array<char, 256> path{};  // of a writable folder on it, padded with zeros
  bool lacks_files = false;      // inodes, and not bytes
  std::uint64_t reserve = 0;
  std::uint64_t released = 0;  // bytes that were preallocated and never written
};

// How a run ended. A set-up that fails throws instead.
struct Outcome {
  enum class Kind : std::uint8_t { Exited, Killed, OverLimit };

  Kind kind = Kind::Exited;
  int code = 0;  // the exit status, or the signal
  // With OverLimit, the limit that ended the run. Otherwise one that the command ran into.
  std::optional<Limit> limit;
  Usage usage;
  Leftovers leftovers;
  bool lost_engine = false;         // the container engine ended before the command
  std::optional<LowDisk> low_disk;  // with Limit::Disk, if it was the reserve that ended the run
};

}  // namespace corral::sandbox
