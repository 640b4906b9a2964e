#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/policy.h"

namespace corral {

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

// The limits in force: the policy's, and the defaults.
struct Limits {
  Resources resources;                // `memory` and `max_pids` are always set
  std::uint64_t temporary_bytes = 0;  // the size of the private temporary file system
  std::uint64_t temporary_files = 0;
  std::uint64_t inherited_max_fds = 0;  // the user's soft limit, for a policy with no `max_fds`
  bool kernel_counts_processes = true;  // RLIMIT_NPROC does not bind the host's root
  std::optional<CgroupOffer> cgroup;
};

// Throws if the host cannot give a limit that the policy names.
Limits plan_limits(const Resources& asked, const LimitFacts& host, bool runs_as_host_root);

// A row for `explain`.
struct LimitRow {
  std::string key;
  std::string value;
  Origin origin;
  std::string mechanism;
};

std::vector<LimitRow> describe(const Limits& limits);

// As a policy would spell them: "1.5GB", "2m30s".
std::string size_text(std::uint64_t bytes);
std::string time_text(std::chrono::milliseconds time);

}  // namespace corral
