#pragma once

// Changes that give nobody the power to run code, and so need no author.

#include <string_view>

#include "git/config.h"
#include "workspace/guard/file_state.h"

namespace corral::workspace {

// Also not a URL that leads into a private home, where a push would run the sandbox's hooks.
bool may_reach_host(const git::GitSetting& setting);

// Whether `after` does no more than `before` would at that path. With no earlier file, `before` is
// empty. It may differ in its mode, and in what profiles/editor-settings.list names.
bool adds_no_power(std::string_view path, const FileBody& before, const FileBody& after);

}  // namespace corral::workspace
