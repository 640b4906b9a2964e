#include "workspace/stage/staging.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "git/repository.h"
#include "host/make_plan.h"
#include "record/remove_tree.h"
#include "workspace/file_system.h"
#include "workspace/git/commits.h"
#include "workspace/report/wording.h"
#include "workspace/stage/changes.h"
#include "workspace/stage/layers.h"

namespace corral {
namespace {

std::uint64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

std::unique_ptr<Staging> stage_if_reviewed(Plan& plan, const std::string& run_id, bool quiet) {
  if (plan.staged.empty()) return nullptr;
  prepare_host(plan);
  return std::make_unique<Staging>(plan, run_id, quiet);
}

Staging::Staging(Plan& plan, const std::string& run_id, bool quiet) {
  const std::optional<Review> named = find_review(plan.places.project_state, plan.run_name);
  try {
    if (named && named->is_pending()) {
      review_ = *named;
      take_up(plan, run_id, quiet);
    } else {
      begin(plan, run_id, quiet);
    }
    for (const std::string& path : plan.staged.front().guarded) {
      if (std::ranges::count(review_.guarded, path) == 0) review_.guarded.push_back(path);
    }
    note_repository();
    lead_plan_to_layers(review_, plan);
    review_.is_settled = false;
    review_.save();
  } catch (const Error&) {
    if (is_unused_) review_.remove();
    throw;
  }
}

Staging::~Staging() {
  try {
    if (is_unused_) review_.remove();
  } catch (const Error& error) {
    report(error);
  }
}

void Staging::begin(const Plan& plan, const std::string& run_id, bool quiet) {
  const std::string parent = resolve(reviews_folder(plan.places.project_state)).path;
  {
    const Fd all = make_folders(parent);
    flock(all.get(), LOCK_EX);  // so that nobody takes the new folder for litter
    remove_litter(parent, "about");
    review_ = {join_path(parent, run_id), plan.run_name, {run_id}, nanoseconds_now()};
    make_folders(review_.folder);
    lock_ = review_.lock();
  }
  is_unused_ = true;
  for (const StagedFolder& folder : plan.staged) add_layer(review_, plan, folder, quiet);
  const Repository repository = find_repository(plan.places.project);
  review_.git_folder = repository.git_folder;
  review_.common_folder = repository.common_folder;
}

void Staging::take_up(const Plan& plan, const std::string& run_id, bool quiet) {
  lock_ = review_.lock();
  const auto is_same = [](const StageLayer& layer, const StagedFolder& folder) {
    return layer.name == folder.name && layer.path == folder.path;
  };
  if (!std::ranges::equal(review_.layers, plan.staged, is_same)) {
    throw Error(
        fmt::format("review {} began with another git folder or kind of home", review_.name),
        {{"finish it first", "corral apply " + review_.name},
         {"or use another name", "--name NAME"}});
  }
  settle_review(review_);
  review_.runs.push_back(run_id);
  review_.started = nanoseconds_now();
  if (!quiet) report("going on with the changes of review " + review_.name);
}

// git replaces its index and never rewrites it, so a second name keeps it as it is now, at no cost.
void Staging::note_repository() {
  const GitPlace place = git_place_of(review_);
  if (place.layer == nullptr) return;
  const StagedTree host(place.layer->path);
  if (host.entry(join_path(place.common, "reftable")).exists()) {
    throw Error("a review cannot bring commits back to a repository that uses reftable",
                {{"convert it", "git refs migrate --ref-format=files"}});
  }
  if (review_.runs.size() == 1) review_.refs = read_refs(host, place);
  const Fd own = open_tree_folder(host.host(), place.own);
  const TreeEntry index = entry_in(own.get(), "index");
  const std::string kept = last_name(review_.index_path(review_.runs.size() - 1));
  remove_tree(lock_.get(), kept);
  if (index.is_file() && linkat(own.get(), "index", lock_.get(), kept.c_str(), 0) < 0) {
    copy_entry(own.get(), "index", index, lock_.get(), kept);
  }
}

std::vector<Error> Staging::finish(bool quiet) {
  std::vector<Error> notes;
  try {
    const Error summary = conclude();
    if (!quiet) notes = {summary};
  } catch (const Error& error) {
    notes = {error, Error("what the run changed is kept in review " + review_.title())};
  }
  flock(lock_.get(), LOCK_UN);  // a forked process may hold the descriptor too
  return notes;
}

Error Staging::conclude() {
  const StagedTree tree(review_, review_.project());
  const FileChanges files = compare_layer(review_, review_.project(), tree, read_ledger(review_));
  const auto count =
      static_cast<std::size_t>(std::ranges::count(files.changes, false, &FileChange::is_container));
  const bool has_commits = has_moved_refs(review_);
  if (count == 0 && !has_commits && review_.name.empty()) {
    review_.remove();
    return Error("the run changed nothing in the project");
  }
  sync_file_system(lock_.get());
  settle_review(review_);
  const std::string& title = review_.title();
  return Error(
      fmt::format("review {} holds {}{}; the project is as it was", title,
                  count_of(count, "change"), has_commits ? ", and commits or branches" : ""),
      {{"see them", "corral diff " + title},
       {"take them", "corral apply " + title},
       {"drop them", "corral discard " + title}});
}

}  // namespace corral
