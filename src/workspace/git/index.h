#pragma once

// git's index, read and changed by git itself.

#include <string>

#include "workspace/git/scratch_git.h"

namespace corral::workspace {

// Each path to "MODE ID STAGE", of the last stage where it has several. Empty without that index.
TextMap list_index(ScratchGit& git, const std::string& index);

// In an index within the scratch folder. An empty text removes the path.
void set_index_entries(ScratchGit& git, const std::string& index, const TextMap& entries);

}  // namespace corral::workspace
