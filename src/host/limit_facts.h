#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace corral::host {

// A way to get a cgroup v2 with the memory and pids controllers.
struct CgroupOffer {
  enum class Kind : std::uint8_t {
    Ready,    // `path` is a delegated folder that passes the controllers on to its children
    Own,      // `path` is a delegated unit that holds corral alone, which must step aside first
    Systemd,  // `path` is the socket of a service manager that makes such a unit on request
  };

  Kind kind = Kind::Ready;
  std::string path;
};

// What the host offers for limits.
struct LimitFacts {
  std::uint64_t physical_memory = 0;  // less in a container with a limit of its own
  std::uint32_t cpus = 0;             // that this process may run on
  std::uint64_t soft_max_fds = 0;     // RLIMIT_NOFILE
  std::uint64_t hard_max_fds = 0;
  std::uint64_t shared_max_pids = 0;  // how many the sandbox and the user's other work have in all
  std::uint64_t hard_max_pids = 0;    // RLIMIT_NPROC
  std::optional<CgroupOffer> cgroup;
};

// Changes nothing: `explain` calls it too.
LimitFacts find_limit_facts();

}  // namespace corral::host
