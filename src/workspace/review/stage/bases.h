#pragma once

// What the host had at a path when a run changed it. Nothing is noted at the launch, which must not
// grow with the project: afterwards, a file that the host has not touched since is its own base.

#include <map>
#include <string>
#include <vector>

#include "workspace/review/stage/originals.h"
#include "workspace/review/stage/staged_tree.h"

namespace corral::workspace {

struct StageBase {
  TreeEntry entry;
  // False if the host changed it while the run went on. `entry` is then what it was at the launch
  // if it has a digest, and otherwise tells nothing.
  bool is_known = true;
  std::uint32_t run = 0;  // which of the review's
  // The staged file has the base's content for as long as it has these.
  std::uint64_t copy_inode = 0;
  std::uint64_t copy_changed = 0;

  [[nodiscard]] bool is_content_of(const TreeEntry& staged) const {
    return staged.inode == copy_inode && staged.changed == copy_changed;
  }
  void note_copy(const TreeEntry& staged) {
    copy_inode = staged.inode;
    copy_changed = staged.changed;
  }
  // In a copy, an empty file or folder stands in for a denied one.
  [[nodiscard]] bool is_denied() const { return copy_inode != 0 && !is_known; }
};

using StageBases = std::map<std::string, StageBase>;

StageBases read_bases(const Review& review, const StageOverlay& overlay);
void write_bases(const Review& review, const StageOverlay& overlay, const StageBases& bases);

struct BasedPath : StagedPath {
  StageBase base;
};

// The paths that the review's runs may have changed. Those that had no base get one in `bases`.
// Of the project's own repository only the settings and hooks are among them.
std::vector<BasedPath> find_touched(const Review& review, const StageOverlay& overlay,
                                    const StagedTree& tree, StageBases& bases);

// Once a path has been applied, what was applied is its base.
std::optional<StageBase> applied_base(const Review& review, const StageOverlay& overlay,
                                      const TextMap& ledger, const std::string& path);

// Notes the bases, so that the user's later edits can be told from the run's. It needs the lock.
void settle_review(Review& review, const RecentFiles& at_launch = {});

}  // namespace corral::workspace
