#pragma once

// What the host had at a path when a run changed it. Nothing is noted at the launch, which must not
// grow with the project: afterwards, a file that the host has not touched since is its own base.

#include <map>
#include <string>
#include <vector>

#include "workspace/stage/staged_tree.h"

namespace corral {

struct StageBase {
  TreeEntry entry;
  bool is_known = true;   // false: the host changed it while the run went on
  std::uint32_t run = 0;  // which of the review's
  // In a copy, these tell that the run has left the file alone.
  std::uint64_t copy_inode = 0;
  std::uint64_t copy_changed = 0;
};

using StageBases = std::map<std::string, StageBase>;

StageBases read_bases(const Review& review, const StageLayer& layer);
void write_bases(const Review& review, const StageLayer& layer, const StageBases& bases);

struct BasedPath : StagedPath {
  StageBase base;
};

// The paths that the review's runs may have changed. Those that had no base get one in `bases`.
// Of the project's own repository only the settings and hooks are among them.
std::vector<BasedPath> find_touched(const Review& review, const StageLayer& layer,
                                    const StagedTree& tree, StageBases& bases);

// Notes the bases, so that the user's later edits can be told from the run's. It needs the lock.
void settle_review(Review& review);

// Copies the host's entry at `path`, with all under it, into the same place in the stage. What
// `is_denied` is left empty.
void copy_into_stage(const StagedTree& tree, const std::string& path, StageBases& bases,
                     const std::function<bool(const std::string&)>& is_denied);

}  // namespace corral
