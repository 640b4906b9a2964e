#pragma once

// What this host offers, what it lacks, and how to mend that.

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"

namespace corral::host {

struct Finding {
  enum class Status : std::uint8_t {
    Ok,
    Note,     // corral runs, by other means or with less to spare
    Problem,  // some or all launches are refused
  };

  std::string check;  // what was looked at: a stable name, such as "namespaces"
  Status status = Status::Ok;
  std::string detail;
  std::string cause;  // unless all is well: a stable name, such as "apparmor"
  std::vector<Fix> fixes;
};

// Changes nothing, but starts a short-lived child.
std::vector<Finding> examine_host();

// For a launch that could not make its namespaces or mounts: `cause` with what in the host is
// behind it, and the fix.
Error diagnose_launch_failure(const Error& cause);

// The AppArmor profile for corral installed at `program`.
std::string apparmor_profile(const std::string& program);

}  // namespace corral::host
