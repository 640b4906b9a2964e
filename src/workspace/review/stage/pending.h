#pragma once

#include <string>
#include <vector>

#include "workspace/git/commits.h"
#include "workspace/review/stage/changes.h"
#include "workspace/review/stage/other_branch.h"
#include "workspace/review/stage/own_branch.h"

namespace corral::workspace {

// The paths that a command line names, relative to the project. None, or "", means all.
struct NamedPaths {
  std::vector<std::string> paths;

  [[nodiscard]] bool is_all() const;
  [[nodiscard]] bool covers(const std::string& path) const;
  // A folder further up than the hold's own does not name a held file.
  [[nodiscard]] bool names(const std::string& path, const Hold& hold) const;
};

// Adds to what is guarded where the links and repositories below the top of the project lead. That
// can be any folder, so this lists them all.
Review with_nested_references(const host::Locations& locations, Review review);

// All that is left to apply of a review.
struct PendingChanges {
  PendingChanges(const host::Locations& locations, Review source)
      : review(with_nested_references(locations, std::move(source))),
        tree(review, review.project()),
        git(locations, review.common_folder),
        ledger(read_ledger(review)),
        files(compare_overlay(review, review.project(), tree, ledger)),
        commits(compare_refs(review, ledger, tree, git)) {
    weigh_changes(review, tree, git, files.changes);
    release_checked_out(review, tree, git, commits, files.changes);
    leave_committed_on_branch(review, ledger, tree, git, commits, files.changes);
  }

  // Throws unless each of the paths has a change at it or under it.
  void require(const NamedPaths& named) const;

  Review review;
  StagedTree tree;
  ScratchGit git;
  TextMap ledger;
  FileChanges files;
  CommitChanges commits;
};

}  // namespace corral::workspace
