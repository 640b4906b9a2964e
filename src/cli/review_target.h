#pragma once

// The `[RUN] [PATH...]` of diff, apply, discard and undo.

#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "workspace/guard/held.h"
#include "workspace/review/stage/pending.h"

namespace corral::cli {

struct ReviewTarget {
  // The first operand is a RUN if a review or a run of this project has that id or name.
  explicit ReviewTarget(const Words& operands);

  // The one named, or else the latest that is pending. Nothing if a live-mode run is named.
  [[nodiscard]] std::optional<workspace::Review> review() const;
  // Throws if there is none, or if it is not named and a later one has been applied.
  [[nodiscard]] workspace::Review require_review(std::string_view verb) const;
  // What live-mode runs hold at the paths.
  [[nodiscard]] std::vector<workspace::HeldFile> held() const;

  host::Locations locations;
  std::optional<workspace::Review> named_review;
  std::string named_run;  // its id
  Words paths;            // absolute
  // Throws for one outside the project.
  [[nodiscard]] workspace::NamedPaths in_project() const;
};

// For a user who finds nothing pending, and may have moved the project to another disk.
void mention_stranded_review(const host::Locations& locations);

// Not those of an earlier folder at the project's path.
std::vector<workspace::Review> pending_reviews(const std::string& project_state);

}  // namespace corral::cli
