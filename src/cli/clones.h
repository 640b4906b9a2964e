#pragma once

// --repo: a clone is made before the run, and after it removed unless it holds unpushed work.

#include <functional>
#include <memory>

#include "cli/options.h"
#include "workspace/clone/clone.h"

namespace corral::cli {

struct CloneRequest {
  host::Locations started_in;
  std::optional<std::string> policy_file;
  std::vector<policy::Flag> flags;  // with a --branch
  std::optional<workspace::Clone>
      clone;  // run_in_clone() claims one again if this has been dropped
};

// PathRules a clone's folder, and makes it the request's project. Reads the policy.
void request_clone(const Arguments& arguments, Request& request);

// Calls `run` with the clone in place, and with its own policy file read.
int run_in_clone(Request request, const std::function<int(const Request&)>& run);

}  // namespace corral::cli
