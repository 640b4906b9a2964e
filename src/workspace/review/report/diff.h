#pragma once

// What `corral diff` prints.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "workspace/review/report/patch.h"

namespace corral::workspace {

// The part of a review that the command line asks about.
struct DiffView {
  struct Fold {
    Hold hold;
    std::size_t files = 0;
  };

  DiffView(PendingChanges& changes, const NamedPaths& named);

  // Each shown change with git's counts. A renamed file's old name has no entry of its own.
  [[nodiscard]] std::vector<std::pair<const FileChange*, PatchEntry>> counted() const;

  PendingChanges& pending;
  std::vector<const FileChange*> shown;
  std::vector<const FileChange*> patched;   // those of them that a patch has room for
  std::set<const FileChange*> crowded_out;  // the largest, which would fit alone
  std::vector<const BasedPath*> retimed;
  std::map<std::string, Fold> folds;
  std::vector<Concern> concerns;
  bool has_commits = true;
};

struct DiffStyle {
  bool is_terminal = false;  // all is escaped; otherwise the patch is exact
  bool has_colour = false;
};

std::string_view status_of(const FileChange& change, const PatchEntry& entry);

// Each begins with notes for the reviewer, as comments that `git apply` passes over.
std::string diff_as_patch(const DiffView& view, DiffStyle style);
std::string diff_as_stat(const DiffView& view, DiffStyle style);
std::string diff_of_commits(const DiffView& view, DiffStyle style);

// A part of a patch, escaped for a terminal.
std::string shown_patch(std::string_view text, DiffStyle style);

Json diff_as_json(const DiffView& view);

}  // namespace corral::workspace
