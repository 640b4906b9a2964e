#pragma once

#include <string>

#include "workspace/git/scratch_git.h"

namespace corral {

// git 2.39 calls a merge clean, and drops one side's edit, if the other side has removed that file
// and both have added the same similar one. True if a file that `editor` changed and `remover`
// removed has no renamed file in the `merged` tree to show for it.
bool drops_an_edit(ScratchGit& git, const std::string& editor, const std::string& remover,
                   const std::string& merged);

}  // namespace corral
