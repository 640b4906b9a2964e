#include "host/git_settings.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "base/files.h"
#include "base/path.h"
#include "git/config.h"
#include "git/parsers.h"
#include "git/references.h"

namespace corral::host {

GitSettings read_git_settings(const Locations& locations) {
  GitSettings found;
  // The usual files count beside those that variables name: the user's next git may run without.
  std::vector<std::string> configs = {"/etc/gitconfig",
                                      join_path(parent_of(locations.config), "git/config"),
                                      join_path(locations.home, ".gitconfig")};
  for (const char* variable : {"GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"}) {
    const char* path = std::getenv(variable);
    if (path == nullptr || path[0] != '/' || is_within(path, "/dev")) continue;
    configs.push_back(found.includes.emplace_back(path));
  }
  for (std::size_t at = 0; at < std::min(configs.size(), git::kMaxIncludedConfigs); ++at) {
    const std::string text = read_file(configs[at], git::kMaxGitFileBytes).value_or("");
    git::GitReferences named =
        git::find_git_references(git::read_config(text).settings, configs[at], locations.home);
    std::ranges::copy(named.includes, std::back_inserter(configs));
    std::ranges::move(named.includes, std::back_inserter(found.includes));
    std::ranges::move(named.hook_folders, std::back_inserter(found.hook_folders));
  }
  return found;
}

}  // namespace corral::host
