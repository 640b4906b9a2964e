#include "cli/review_target.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "host/find_places.h"
#include "record/names.h"
#include "workspace/guard/moved_held.h"
#include "workspace/review/apply/moved_project.h"
#include "workspace/review/apply/transaction.h"

namespace corral {

ReviewTarget::ReviewTarget(const Words& operands) : places(find_places()) {
  adopt_moved_reviews(places, operands.empty() ? "" : operands.front());
  adopt_moved_held(places);
  finish_interrupted_apply(places.project_state);
  if (operands.empty()) return;
  const std::string& first = operands.front();
  if (std::ranges::count(operands, "") > 0) throw Error("an empty word names no run or path");
  named_review = find_review(places.project_state, first);
  if (named_review) {
    named_run = named_review->id();
  } else if (first.find_first_of("./") == std::string::npos && access(first.c_str(), F_OK) < 0) {
    for (const StoredRun& run : list_runs(places.project_state)) {
      if (run.id() == first || name_given_to(run) == first) named_run = run.id();
    }
    for (const HeldFile& file : list_held(places.project_state)) {
      if (file.run == first) named_run = first;
    }
  }
  for (auto word = operands.begin() + (named_run.empty() ? 0 : 1); word != operands.end(); ++word) {
    paths.push_back(normalise(path_from(places.current, *word)));
  }
}

std::optional<Review> ReviewTarget::review() const {
  if (!named_run.empty()) return named_review;
  const std::vector<Review> pending = pending_reviews(places.project_state);
  return pending.empty() ? std::nullopt : std::optional(pending.back());
}

Review ReviewTarget::require_review(std::string_view verb) const {
  if (named_run.empty() && has_damaged_review(places.project_state)) {
    throw Error("the damaged review may be the latest, so name the one that you mean",
                {{"to list the others", "corral diff --list"}});
  }
  if (std::optional<Review> found = review()) {
    std::vector<Review> reviews = list_reviews(places.project_state);
    std::erase_if(
        reviews, [](const Review& review) { return review.is_home_only || review.is_displaced(); });
    if (named_review || reviews.back().id() == found->id()) return std::move(*found);
    throw Error(
        "the latest review is applied already",
        {{"for the one before, name it", fmt::format("corral {} {}", verb, found->title())}});
  }
  if (named_run.empty()) mention_stranded_review(places);
  throw Error(named_run.empty()
                  ? fmt::format("{} has no staged changes to {}", places.project, verb)
                  : fmt::format("run {} has no staged changes to {}", named_run, verb),
              {{"to stage a run's changes", "corral run --review -- COMMAND"},
               {"to list what is pending", "corral diff --list"}});
}

std::vector<HeldFile> ReviewTarget::held() const {
  std::vector<HeldFile> files = list_held(places.project_state);
  std::erase_if(files, [&](const HeldFile& file) {
    const auto is_around = [&](const std::string& path) { return is_within(file.path, path); };
    const bool is_its = named_run.empty() || file.run == named_run;
    return !is_its || (!paths.empty() && std::ranges::none_of(paths, is_around));
  });
  return files;
}

NamedPaths ReviewTarget::in_project() const {
  NamedPaths named;
  for (const std::string& path : paths) {
    if (!is_within(path, places.project)) {
      throw Error(fmt::format("{} is outside the project, {}", path, places.project));
    }
    named.paths.emplace_back(relative_to(path, places.project));
  }
  return named;
}

void mention_stranded_review(const Places& places) {
  const std::vector<Review> stranded = list_stranded_reviews(places);
  if (stranded.empty()) return;
  const Review& latest = *std::ranges::max_element(stranded, {}, &Review::started);
  report(Error(fmt::format("review {} is pending for {}, which is gone", latest.title(),
                           latest.project().path),
               {{"if this is that project", "corral diff " + latest.id()},
                {"to drop all pending reviews", "corral clean --all --pending"}}));
}

std::vector<Review> pending_reviews(const std::string& project_state) {
  std::vector<Review> reviews = list_reviews(project_state);
  std::erase_if(reviews,
                [](const Review& review) { return !review.is_pending() || review.is_displaced(); });
  return reviews;
}

}  // namespace corral
