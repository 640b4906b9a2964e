#pragma once

// Finds the parts of the set-up that are shown as they are, and not copied.

#include <string>
#include <vector>

#include "agent/agent_home.h"
#include "agent/setup_mounts.h"
#include "agent/setup_references.h"

namespace corral::agent {

struct SetupSearch {
  const policy::AgentProfile& profile;
  host::HostFacts& host;
  const AgentHome& home;
  SetupMounts& mounts;
  SetupReferences& references;

  void show_listed() const;
  void show_inherited() const;
  void follow_arguments(const std::vector<std::string>& command) const;
  void follow_variables(const policy::Policy& policy) const;

  // They bring nothing, but the user is told what they name and lack.
  void check_project_files() const;
};

// The paths for one of a profile's patterns, in which only the last part may be a glob. That passes
// over hidden names.
std::vector<std::string> expand_profile_path(const std::string& pattern, const AgentHome& home);

}  // namespace corral::agent
