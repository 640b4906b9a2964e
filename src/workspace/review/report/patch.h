#pragma once

// git's own diff of a set of changes, from the host's files as they are now.

#include <cstdint>
#include <string>
#include <vector>

#include "workspace/git/output.h"
#include "workspace/review/stage/pending.h"

namespace corral::workspace {

inline constexpr std::uint64_t kMaxPatchedBytes = 100 << 20;

class Patch {
 public:
  // git takes no path through a `.git`, so with `in_repository` that name is spelt `(.git)`.
  Patch(PendingChanges& pending, const std::vector<const FileChange*>& changes, bool in_repository);

  std::vector<PatchEntry> entries();

  // For `git apply` if `exact`: then a binary is in it whole, and so is a text that could command a
  // terminal, in the same harmless form.
  std::string text(bool exact);

 private:
  ScratchGit& git_;
  std::string name_;
  std::string attributes_;
  bool has_deceptive_link_ = false;
  bool is_empty_ = true;
};

}  // namespace corral::workspace
