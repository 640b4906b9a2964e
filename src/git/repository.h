#pragma once

#include <string>

namespace corral {

// Where git keeps a work tree's data.
struct Repository {
  std::string git_folder;     // empty if there is none that can be believed
  std::string common_folder;  // differs from `git_folder` in a linked worktree
  std::string unproven;       // what a `.git` file names, if that does not point back
};

Repository find_repository(const std::string& work_tree);

}  // namespace corral
