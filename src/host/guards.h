#pragma once

#include <string>
#include <vector>

#include "git/repository.h"
#include "plan/host_facts.h"

namespace corral {

// Add the entries of profiles/guarded.list that exist.
void find_guarded_in_folder(const std::string& folder, const Repository& repository,
                            std::vector<KnownPath>& known);
void find_guarded_in_home(const std::string& home, std::vector<KnownPath>& known);

// Add the included files and the folders of hooks that the repository's config or the user's names.
void find_guarded_by_config(const std::string& work_tree, const Repository& repository,
                            const std::string& home, const GitSettings& users,
                            std::vector<KnownPath>& known);

}  // namespace corral
