#pragma once

// Which of git's settings a sandbox may give the host.

#include <string>
#include <vector>

#include "git/config.h"

namespace corral::git {

// Whether profiles/git-settings.list or git-project-settings.list allows it, value and all.
bool is_harmless(const GitSetting& setting);

// Whether it says where a push goes, or widens what one sends.
bool steers_a_push(const GitSetting& setting);

// "core.pager, alias.st": the first few names.
std::string name_settings(const std::vector<GitSetting>& settings);

}  // namespace corral::git
