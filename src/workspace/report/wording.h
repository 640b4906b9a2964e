#pragma once

#include <string>

#include "workspace/git/commits.h"

namespace corral {

// "main: 2 commits, merged with yours"
std::string describe_ref(const RefChange& ref);
std::string branch_of_head(const std::string& head);

// A path of the project as a word for a command in the current folder.
std::string shown_to_type(const Places& places, const std::string& path);

}  // namespace corral
