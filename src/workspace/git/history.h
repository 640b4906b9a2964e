#pragma once

// The commits that a run made, taken out of its hostile repository.

#include <map>
#include <string>
#include <vector>

#include "workspace/git/output.h"
#include "workspace/git/scratch_git.h"
#include "workspace/review/stage/staged_tree.h"
#include "workspace/review/warnings/concerns.h"

namespace corral::workspace {

struct NewHistory {
  std::vector<CommitLine> commits;  // newest first
  std::map<std::string, Hold> holds;
  std::vector<Concern> concerns;    // in content that the staged files do not show
  std::vector<std::string> unseen;  // the paths of such content
};

// An earlier review's side branch holds commits that nobody has accepted.
TextMap without_side_branches(TextMap refs);

bool is_ancestor(ScratchGit& git, const std::string& older, const std::string& newer);

// Empty if they share no commit.
std::string merge_base(ScratchGit& git, const std::string& one, const std::string& other);

// Lines for git's --stdin: the tips, and not what the host's refs reach.
std::string revisions(const std::vector<std::string>& tips, const TextMap& host);

// Copies what the tips need from the staged objects into the scratch repository, as a fetch would:
// every object is hashed again and checked, and nothing may be missing.
void import_objects(ScratchGit& git, const std::vector<std::string>& staged_objects,
                    const std::vector<std::string>& tips, const TextMap& host);

// `from`, if not empty, is the commit that the one tip is to replace.
NewHistory inspect_history(const Review& review, const StagedTree& project, ScratchGit& git,
                           const std::vector<std::string>& tips, const TextMap& host,
                           const std::string& from);

}  // namespace corral::workspace
