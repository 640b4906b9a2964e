#pragma once

#include <set>
#include <string>
#include <vector>

#include "workspace/git/scratch_git.h"

namespace corral::workspace {

// git 2.39 calls a merge clean, and drops one side's edit, if the other side has removed that file
// and both have added the same similar one. True if a file that `editor` changed and `remover`
// removed has no renamed file in the `merged` tree to show for it.
bool drops_an_edit(ScratchGit& git, const std::string& editor, const std::string& remover,
                   const std::string& merged);

// Those that the .gitattributes under `top` keep git's own merge of lines away from, as by
// `-merge`, `binary` or a driver.
std::set<std::string> find_unmergeable(ScratchGit& git, int top,
                                       const std::vector<std::string>& paths);

// Whether both commits have changed such a file, each in its own way.
bool merges_forbidden_file(ScratchGit& git, int top, const std::string& one,
                           const std::string& other);

}  // namespace corral::workspace
