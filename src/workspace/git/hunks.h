#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/git/scratch_git.h"

namespace corral::workspace {

struct Hunk {
  std::string text;  // as git prints it
  // The bytes that it takes out of the earlier text, and those of the later one that it puts in.
  std::string_view removed;
  std::string_view added;
};

// By git's diff. They point into the two texts. None if either is binary.
std::vector<Hunk> find_hunks(ScratchGit& git, std::string_view before, std::string_view after);

// `before` with some of its hunks, in their order.
std::string with_hunks(std::string_view before, const std::vector<Hunk>& hunks);

}  // namespace corral::workspace
