#pragma once

#include <string>
#include <vector>

#include "git/repository.h"
#include "host/facts.h"

namespace corral::host {

// Add the entries of profiles/guarded.list that exist and, for a folder, all that git obeys there.
void find_guarded_in_folder(const std::string& folder, const git::Repository& repository,
                            const std::string& home, const GitSettings& users,
                            std::vector<KnownPath>& known);
void find_guarded_in_home(const std::string& home, std::vector<KnownPath>& known);

}  // namespace corral::host
