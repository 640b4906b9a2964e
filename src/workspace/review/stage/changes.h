#pragma once

// What applying a review would do to the host's files, as they are now.

#include <optional>
#include <string>
#include <vector>

#include "workspace/git/scratch_git.h"
#include "workspace/review/stage/bases.h"
#include "workspace/review/warnings/concerns.h"

namespace corral::workspace {

struct FileChange : BasedPath {
  std::string conflict;               // why the user's version and the run's cannot both be had
  std::optional<std::string> merged;  // both together
  std::uint32_t mode = 0;             // that it gets
  bool is_container = false;          // a folder that only comes or goes with what it holds
  std::optional<Hold> hold;
  bool may_revive_edit = false;  // one that the user made during the run, and has taken back
  bool stays_on_branch = false;  // it is all in the commits of a branch that the user is not on
  std::optional<std::string> ancestor;  // of a conflict between two texts, if it is known
  bool forbids_merge = false;           // by .gitattributes

  [[nodiscard]] FileVersion before(const StagedTree& tree) const;
  [[nodiscard]] FileVersion after(const StagedTree& tree) const;
};

struct FileChanges {
  std::vector<FileChange> changes;   // a folder comes just before what it holds
  std::vector<BasedPath> retimed;    // files of which only the time has changed
  std::vector<std::string> special;  // devices, pipes and sockets
};

// Without git: where both sides changed a path, it is a conflict.
FileChanges compare_overlay(const Review& review, const StageOverlay& overlay,
                            const StagedTree& tree, const TextMap& ledger);

// For the project's overlay: merges what can be merged, and finds what is held.
void weigh_changes(const Review& review, const StagedTree& tree, ScratchGit& git,
                   std::vector<FileChange>& changes);

// Where the ledger keeps the root of a path that was ignored until the run's rules were applied.
std::string ledger_ignored_key(const std::string& path);

// The paths that git ignores, by the host's rules or the run's.
TextMap find_ignored_in(const Review& review, const StagedTree& tree, ScratchGit& git,
                        std::vector<std::string> paths);

}  // namespace corral::workspace
