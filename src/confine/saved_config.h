#pragma once

#include <string>

namespace corral {

// The command's attempt to save one of GuardPlan::vetted_configs.
struct SavedConfig {
  std::string path;
  std::string before;
  std::string after;
  std::string objection;  // empty if it was saved
};

}  // namespace corral
