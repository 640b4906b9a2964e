#include "cli/review_target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "cli/create.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "workspace/guard/moved_held.h"
#include "workspace/review/apply/moved_project.h"
#include "workspace/review/apply/transaction.h"

namespace corral::cli {

ReviewTarget::ReviewTarget(const Words& operands) : locations(host::find_locations()) {
  workspace::adopt_moved_reviews(locations, operands.empty() ? "" : operands.front());
  workspace::adopt_moved_held(locations);
  workspace::finish_interrupted_apply(locations.project_state);
  if (operands.empty()) return;
  const std::string& first = operands.front();
  if (std::ranges::count(operands, "") > 0) throw Error("an empty word names no run or path");
  named_review = workspace::find_review(locations.project_state, first);
  if (!named_review && record::is_run_id(first)) {
    host::Locations scratch = host::with_project(locations, scratch_folder(locations));
    scratch.current = scratch.project;
    named_review = workspace::find_review(scratch.project_state, first);
    if (named_review) locations = scratch;
  }
  if (named_review) {
    named_run = named_review->id();
  } else if (first.find_first_of("./") == std::string::npos && access(first.c_str(), F_OK) < 0) {
    for (const record::StoredRun& run : record::list_runs(locations.project_state)) {
      if (run.id() == first || record::name_given_to(run) == first) named_run = run.id();
    }
    for (const workspace::HeldFile& file : workspace::list_held(locations.project_state)) {
      if (file.run == first) named_run = first;
    }
  }
  for (auto word = operands.begin() + (named_run.empty() ? 0 : 1); word != operands.end(); ++word) {
    paths.push_back(normalise(path_from(locations.current, *word)));
  }
}

std::optional<workspace::Review> ReviewTarget::review() const {
  if (!named_run.empty()) return named_review;
  const std::vector<workspace::Review> pending = pending_reviews(locations.project_state);
  return pending.empty() ? std::nullopt : std::optional(pending.back());
}

workspace::Review ReviewTarget::require_review(std::string_view verb) const {
  if (verb == "apply" && locations.project == scratch_folder(locations)) {
    throw Error("a scratch sandbox has no project to apply to",
                {{"for its files as a patch", "corral diff RUN"}});
  }
  if (named_run.empty() && workspace::has_damaged_review(locations.project_state)) {
    throw Error("the damaged review may be the latest, so name the one that you mean",
                {{"to list the others", "corral diff --list"}});
  }
  if (std::optional<workspace::Review> found = review()) {
    std::vector<workspace::Review> reviews = workspace::list_reviews(locations.project_state);
    std::erase_if(reviews, [](const workspace::Review& review) {
      return review.is_home_only || review.is_displaced();
    });
    if (named_review || reviews.back().id() == found->id()) return std::move(*found);
    throw Error(
        "the latest review is applied already",
        {{"for the one before, name it", fmt::format("corral {} {}", verb, found->title())}});
  }
  if (named_run.empty()) mention_stranded_review(locations);
  throw Error(named_run.empty()
                  ? fmt::format("{} has no staged changes to {}", locations.project, verb)
                  : fmt::format("run {} has no staged changes to {}", named_run, verb),
              {{"to stage a run's changes", "corral run --review -- COMMAND"},
               {"to list what is pending", "corral diff --list"}});
}

std::vector<workspace::HeldFile> ReviewTarget::held() const {
  std::vector<workspace::HeldFile> files = workspace::list_held(locations.project_state);
  std::erase_if(files, [&](const workspace::HeldFile& file) {
    const auto is_around = [&](const std::string& path) { return is_within(file.path, path); };
    const bool is_its = named_run.empty() || file.run == named_run;
    return !is_its || (!paths.empty() && std::ranges::none_of(paths, is_around));
  });
  return files;
}

workspace::NamedPaths ReviewTarget::in_project() const {
  workspace::NamedPaths named;
  for (const std::string& path : paths) {
    if (!is_within(path, locations.project)) {
      throw Error(fmt::format("{} is outside the project, {}", path, locations.project));
    }
    named.paths.emplace_back(relative_to(path, locations.project));
  }
  return named;
}

void mention_stranded_review(const host::Locations& locations) {
  const std::vector<workspace::Review> stranded = workspace::list_stranded_reviews(locations);
  if (stranded.empty()) return;
  const workspace::Review& latest =
      *std::ranges::max_element(stranded, {}, &workspace::Review::started);
  report(Error(fmt::format("review {} is pending for {}, which is gone", latest.title(),
                           latest.project().path),
               {{"if this is that project", "corral diff " + latest.id()},
                {"to drop all pending reviews", "corral clean --all --pending"}}));
}

std::vector<workspace::Review> pending_reviews(const std::string& project_state) {
  std::vector<workspace::Review> reviews = workspace::list_reviews(project_state);
  std::erase_if(reviews, [](const workspace::Review& review) {
    return !review.is_pending() || review.is_displaced();
  });
  return reviews;
}

}  // namespace corral::cli
