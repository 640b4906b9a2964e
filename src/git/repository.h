#pragma once

#include <string>
#include <vector>

namespace corral::git {

// Where git keeps a work tree's data.
struct Repository {
  std::string git_folder;     // empty if there is none that can be believed
  std::string common_folder;  // differs from `git_folder` in a linked worktree
  std::string unproven;       // what a `.git` file names, if that does not point back
};

Repository find_repository(const std::string& work_tree);

// The reflogs of HEAD in a git folder and in those of its submodules: at most 32 of them.
std::vector<std::string> find_head_logs(const std::string& git_folder);

}  // namespace corral::git
