#include "git/references.h"

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"

namespace corral::git {
namespace {

// Any "~NAME" is taken for the user's own home, the only one that a sandbox is likely to write.
std::string expand_git_path(std::string_view path, std::string_view home) {
  constexpr std::string_view kOptional = ":(optional)";
  if (path.starts_with(kOptional)) path.remove_prefix(kOptional.size());
  if (!path.starts_with('~')) return std::string(path);
  return std::string(home).append(path.substr(std::min(path.find('/'), path.size())));
}

}  // namespace

GitReferences find_git_references(const std::vector<GitSetting>& settings,
                                  std::string_view config_path, std::string_view home) {
  GitReferences found;
  for (const GitSetting& setting : settings) {
    if (setting.value.empty()) continue;
    const auto path = [&] { return expand_git_path(setting.value, home); };
    if (setting.key == "path" && (setting.section == "include" || setting.section == "includeif")) {
      found.includes.push_back(path_from(parent_of(config_path), path()));
    } else if (setting.key == "hookspath" && setting.section == "core") {
      found.hook_folders.push_back(path());
    }
  }
  return found;
}

bool is_bare(const std::vector<GitSetting>& settings) {
  return std::ranges::any_of(settings, [](const GitSetting& setting) {
    return setting.section == "core" && setting.key == "bare" && setting.value != "false";
  });
}

}  // namespace corral::git
