#pragma once

#include <string>
#include <vector>

#include "workspace/git/commits.h"

namespace corral::workspace {

// "main: 2 commits, merged with yours"
std::string describe_ref(const RefChange& ref);

// "1 change, the update of branch main and 2 stashes". Each of `refs` is a ref's full name, HEAD
// for commits on no branch, or "ref: NAME" for a switch.
std::string describe_amount(std::size_t changes, const std::vector<std::string>& refs);

std::string branch_of_head(const std::string& head);

// A path of the project as a word for a command in the current folder.
std::string shown_to_type(const host::Locations& locations, const std::string& path);

}  // namespace corral::workspace
