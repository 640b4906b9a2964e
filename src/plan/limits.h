#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/limit_facts.h"
#include "policy/policy.h"

namespace corral::plan {

// The limits in force: the policy's, and the defaults.
struct Limits {
  policy::Resources resources;        // `memory` and `max_pids` are always set
  std::uint64_t temporary_bytes = 0;  // the size of the private temporary file system
  std::uint64_t temporary_files = 0;
  std::uint64_t inherited_max_fds = 0;  // the user's soft limit, for a policy with no `max_fds`
  bool kernel_counts_processes =
      true;  // RLIMIT_NPROC does not bind the host's root, nor add up ids
  std::optional<host::CgroupOffer> cgroup;
};

// Throws if the host cannot give a limit that the policy names.
Limits plan_limits(const policy::Resources& asked, const host::LimitFacts& host,
                   bool escapes_rlimit);

// A row for `explain`.
struct LimitRow {
  std::string key;
  std::string value;
  policy::Origin origin;
  std::string mechanism;
};

std::vector<LimitRow> describe(const Limits& limits);

// As a policy would spell them: "1.5GB", "2m30s".
std::string size_text(std::uint64_t bytes);
std::string time_text(std::chrono::milliseconds time);

}  // namespace corral::plan
