#include "git/config_merge.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "git/credentials.h"

namespace corral::git {
namespace {

using SettingsByName = std::map<std::string, std::vector<GitSetting>>;

SettingsByName by_name(const std::vector<GitSetting>& settings) {
  SettingsByName named;
  for (const GitSetting& setting : settings) named[setting.name()].push_back(setting);
  return named;
}

// The real value behind each that is shown without its credentials.
std::map<std::string, std::string> masked_values(const std::vector<GitSetting>& settings) {
  std::map<std::string, std::string> values;
  for (const GitSetting& setting : settings) {
    const auto shown = parse_git_config(without_credentials(format_git_setting(setting)));
    if (!shown.empty() && shown.front().value != setting.value) {
      values.emplace(shown.front().value, setting.value);
    }
  }
  return values;
}

}  // namespace

MergedConfig merge_git_config(std::string_view target, std::string_view before,
                              std::string_view after,
                              const std::function<bool(const GitSetting&)>& may_change) {
  std::vector<GitSetting> old_settings = parse_git_config(before);
  std::vector<GitSetting> new_settings = parse_git_config(after);
  const std::vector<GitSetting> target_settings = parse_git_config(target);
  SettingsByName was = by_name(old_settings);
  SettingsByName now = by_name(new_settings);
  SettingsByName there = by_name(target_settings);
  for (const auto& [name, settings] : was) now.try_emplace(name);
  auto unmasked = masked_values(target == before ? std::vector<GitSetting>() : target_settings);

  MergedConfig merged;
  std::set<std::string> changed;
  std::string added;
  for (auto& [name, settings] : now) {
    if (settings == was[name] || settings == there[name]) continue;
    if (!std::ranges::all_of(settings, may_change) || !std::ranges::all_of(was[name], may_change)) {
      std::ranges::copy(settings.empty() ? was[name] : settings,
                        std::back_inserter(settings.empty() ? merged.refused_removals
                                                            : merged.refused_additions));
      continue;
    }
    changed.insert(name);
    for (GitSetting& setting : settings) {
      if (unmasked.contains(setting.value)) setting.value = unmasked[setting.value];
      added += format_git_setting(setting);
    }
  }

  // With nothing to leave out, the text stays as git wrote it.
  std::erase_if(old_settings, may_change);
  std::erase_if(new_settings, may_change);
  if (target == before && old_settings == new_settings && parse_git_config_strictly(after)) {
    return {std::string(after)};
  }
  merged.text = without_git_settings(target, changed);
  if (!added.empty() && !merged.text.empty() && !merged.text.ends_with('\n')) merged.text += "\n\n";
  merged.text += added;
  return merged;
}

}  // namespace corral::git
