#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/policy.h"

namespace corral {

// What the host offers for limits.
struct LimitFacts {
  std::uint64_t physical_memory = 0;
  std::uint32_t cpus = 0;             // that this process may run on
  std::uint64_t hard_max_fds = 0;     // RLIMIT_NOFILE
  std::uint64_t hard_max_pids = 0;    // RLIMIT_NPROC
  std::optional<std::string> cgroup;  // a delegated cgroup v2 folder to make a child in
};

// The limits in force: the policy's, and the defaults.
struct Limits {
  Resources resources;
  std::uint64_t temporary_bytes = 0;  // the size of the private temporary file system
  std::uint64_t temporary_files = 0;
  bool kernel_counts_processes = true;  // RLIMIT_NPROC does not bind the host's root
  std::optional<std::string> cgroup;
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

}  // namespace corral
