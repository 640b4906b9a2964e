#pragma once

// Other files that a git config makes git run or obey.

#include <string>
#include <string_view>
#include <vector>

#include "git/config.h"

namespace corral::git {

// git's own limit is on the depth, at 10.
inline constexpr std::size_t kMaxIncludedConfigs = 64;

struct GitReferences {
  std::vector<std::string> includes;      // absolute, whatever their conditions
  std::vector<std::string> hook_folders;  // absolute, or relative to where git runs hooks
};

GitReferences find_git_references(const std::vector<GitSetting>& settings,
                                  std::string_view config_path, std::string_view home);

// Whether git has no work tree to go to before it runs a hook.
bool is_bare(const std::vector<GitSetting>& settings);

}  // namespace corral::git
