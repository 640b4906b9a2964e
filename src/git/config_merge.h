#pragma once

// Carrying the settings that changed in one config over to another.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "git/config.h"

namespace corral::git {

struct MergedConfig {
  std::string text;
  // Of the names that were not carried over.
  std::vector<GitSetting> refused_additions;
  std::vector<GitSetting> refused_removals;
};

// `target` with each name's change from `before` to `after`, if `may_change` passes every value
// that it gains or loses. Taking one away counts too: it may be what turns a program off. `before`
// may be `target` without its credentials, and a URL that only moves then keeps its own.
MergedConfig merge_git_config(std::string_view target, std::string_view before,
                              std::string_view after,
                              const std::function<bool(const GitSetting&)>& may_change);

}  // namespace corral::git
