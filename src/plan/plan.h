#pragma once

// Everything about a run, as data. `run`, `explain` and `verify` all work from this.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/facts.h"
#include "plan/explanation.h"
#include "plan/guard.h"
#include "plan/launch_spec.h"
#include "plan/network.h"
#include "plan/scan.h"
#include "policy/policy.h"

namespace corral::plan {

struct BridgeSpec;

// How the user started the run, beyond the policy and the command.
struct Invocation {
  std::string name;  // from --name, or empty
  bool is_detached = false;
  bool answers_yes = false;
  std::string terminal;         // that a detached run was started from
  bool is_interactive = false;  // standard input and output are a terminal
  std::string resumed_review;   // the id of the review that it goes on with, or empty
};

struct WorkspaceSpec {
  GuardSpec guard;
  ScanSpec scan;
};

struct RunSpec {
  Invocation invocation;
  std::shared_ptr<const policy::AgentProfile> agent;
  bool records_output = false;
  std::vector<std::string> own_folders;            // corral's, to be made before the launch
  std::map<std::string, std::string> state_notes;  // and files of its own, by absolute path
};

// A part of corral gets the spec that it needs. What is known only later, such as the scan's covers
// or a review's folders, goes into a new value and never into one that is shared.
struct Plan {
  host::Locations locations;
  host::Platform platform = host::Platform::Linux;
  LaunchSpec launch;
  NetworkSpec network;
  std::shared_ptr<const BridgeSpec> bridges;  // null unless the run has one
  WorkspaceSpec workspace;
  RunSpec run;
  Explanation explanation;
};

// Pure. Throws if this host cannot enforce the policy. An empty command means the shell.
Plan compile(const policy::Policy& policy, const host::HostFacts& host,
             std::vector<std::string> command, const Invocation& invocation = {});

// A passed variable may turn out to hold a secret that only the broker has read.
[[nodiscard]] Plan with_placeholders(Plan plan, const host::Environment& placeholders);

[[nodiscard]] LaunchSpec with_provisions(LaunchSpec spec, Provisions provisions);

}  // namespace corral::plan
