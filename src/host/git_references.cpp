#include "host/git_references.h"

#include "base/path.h"
#include "host/resolve.h"

namespace corral {

GitReferences find_git_references(const std::vector<GitSetting>& settings,
                                  std::string_view config_path, std::string_view home) {
  GitReferences found;
  for (const GitSetting& setting : settings) {
    if (setting.value.empty()) continue;
    const auto path = [&] {
      return setting.value.starts_with("~/") ? join_path(home, setting.value.substr(2))
                                             : setting.value;
    };
    if (setting.key == "path" && (setting.section == "include" || setting.section == "includeif")) {
      found.includes.push_back(path_from(parent_of(config_path), path()));
    } else if (setting.key == "hookspath" && setting.section == "core") {
      found.hook_folders.push_back(path());
    }
  }
  return found;
}

}  // namespace corral
