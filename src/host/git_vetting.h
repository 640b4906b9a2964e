#pragma once

// Which of git's settings a sandbox may give the host.

#include <string>
#include <string_view>
#include <vector>

#include "git/config.h"

namespace corral {

// Whether profiles/git-settings.list or git-project-settings.list allows it, value and all.
bool is_harmless(const GitSetting& setting);

// The others, in order.
std::vector<GitSetting> risky_settings(std::vector<GitSetting> settings);

// "core.pager, alias.st": the first few names.
std::string name_settings(const std::vector<GitSetting>& settings);

// Why `after` may not replace the config `before`. Empty if it may.
std::string object_to_config_change(std::string_view before, std::string_view after);

}  // namespace corral
