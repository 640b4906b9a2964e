#pragma once

#include <string>
#include <vector>

#include "workspace/git/commits.h"
#include "workspace/stage/changes.h"

namespace corral {

// The paths that a command line names, relative to the project. None, or "", means all.
struct NamedPaths {
  std::vector<std::string> paths;

  [[nodiscard]] bool is_all() const;
  [[nodiscard]] bool covers(const std::string& path) const;
  // A folder further up than the hold's own does not name a held file.
  [[nodiscard]] bool names(const std::string& path, const Hold& hold) const;
};

// All that is left to apply of a review.
struct PendingChanges {
  PendingChanges(const Places& places, Review source)
      : review(std::move(source)),
        tree(review, review.project()),
        git(places, review.common_folder),
        ledger(read_ledger(review)),
        files(compare_layer(review, review.project(), tree, ledger)),
        commits(compare_refs(review, ledger, tree, git)) {
    weigh_changes(review, tree, git, files.changes);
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

}  // namespace corral
