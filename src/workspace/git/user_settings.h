#pragma once

// The little of the user's git set-up that corral's own uses of git need.

#include <string>
#include <vector>

#include "git/config.h"
#include "host/locations.h"

namespace corral::workspace {

struct UserGitSettings {
  std::vector<git::GitSetting> identity;     // user.name and user.email, the strongest last
  std::string ignore;                        // the text of the global ignore file
  std::vector<std::string> borrowed_stores;  // the object stores that a sandbox would be granted
};

// As they are for the project's repository. Where that depends on conditional includes, git is
// asked, confined, with copies of the user's files in the folder `scratch`.
UserGitSettings find_user_git_settings(const host::Locations& locations,
                                       const std::string& scratch);

}  // namespace corral::workspace
