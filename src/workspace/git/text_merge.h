#pragma once

#include <optional>
#include <string>

#include "workspace/git/scratch_git.h"

namespace corral::workspace {

// Both sides' changes to `base`, by git's three-way merge. Nothing if they conflict.
std::optional<std::string> merge_texts(ScratchGit& git, const std::string& base,
                                       const std::string& ours, const std::string& theirs);

// The same with git's conflict markers. Nothing if one of them is no text.
std::optional<std::string> merge_with_markers(ScratchGit& git, const std::string& base,
                                              const std::string& ours, const std::string& theirs);

// Whether `text` has all the changes that lead from `base` to `version`.
bool includes_changes(ScratchGit& git, const std::string& base, const std::string& version,
                      const std::string& text);

}  // namespace corral::workspace
