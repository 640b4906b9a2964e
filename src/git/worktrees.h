#pragma once

// The work trees of one repository.

#include <string>
#include <vector>

namespace corral::git {

// The one that holds the git folder. `work_tree` itself, unless that is a linked one.
std::string main_work_tree(const std::string& work_tree);

// Those beside `work_tree`, the main one first. A sandbox can write git's list of them, so each
// counts only if it points back.
std::vector<std::string> other_work_trees(const std::string& work_tree);

}  // namespace corral::git
