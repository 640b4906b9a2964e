#pragma once

#include <map>
#include <string>
#include <vector>

#include "git/config.h"
#include "workspace/guard/held.h"

namespace corral::workspace {

struct GuardState;

// What the user is told when a run's guard has finished.
struct GuardResult {
  std::string project;  // where it lies now
  std::vector<HeldFile> held;
  std::vector<std::string> problems;  // what could not be swept or held
  std::vector<std::string> removed;   // guarded files that the command removed
  std::vector<std::string> removed_repositories;
  std::vector<std::string> exposed;  // changed by the host, it seems, so that they can run more
  std::vector<std::string> changed;  // as Swept has them, less the held
  std::map<std::string, std::vector<git::GitSetting>> saved_settings;
};

// It also saves what the guard has learnt, and removes the run's private copies.
GuardResult conclude_guard(GuardState& state, std::vector<std::string> changed);

}  // namespace corral::workspace
