#pragma once

#include <set>
#include <string>
#include <vector>

#include "workspace/git/scratch_git.h"
#include "workspace/review/stage/staged_tree.h"

namespace corral::workspace {

using PathSet = std::set<std::string>;

// At any depth, the top among them.
PathSet folders_around(const std::vector<std::string>& paths);

struct IgnoreQuery {
  std::vector<std::string> paths;  // a folder's ends in a slash
  std::string git_folder;          // for the index: what git tracks is not ignored
  std::string common_folder;
};

// Of the paths, those that git ignores by the tree's own rules. Each leads to the topmost folder
// that is ignored with it, or to itself, with no slash at the end of either.
TextMap find_ignored(ScratchGit& git, const StagedTree& tree, const IgnoreQuery& query);

}  // namespace corral::workspace
