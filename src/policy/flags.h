#pragma once

// The flags that make the top layer of a policy.

#include <string>
#include <string_view>
#include <vector>

#include "policy/layer.h"

namespace corral::policy {

struct FlagSpec {
  std::string_view name;   // "--memory"
  std::string_view value;  // "SIZE"; empty for a switch
  std::string_view help;
};

struct Flag {
  std::string name;
  std::string value;
};

std::vector<FlagSpec> policy_flags();

// Passes over flags that are not among policy_flags().
Layer read_flags(const std::vector<Flag>& flags, const Folders& folders);

}  // namespace corral::policy
