#include "workspace/review/stage/staging.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "git/repository.h"
#include "workspace/file_system.h"
#include "workspace/git/commits.h"
#include "workspace/review/apply/moved_project.h"
#include "workspace/review/report/wording.h"
#include "workspace/review/snapshot/covers.h"
#include "workspace/review/snapshot/snapshot.h"
#include "workspace/review/stage/changes.h"
#include "workspace/review/stage/git_snapshot.h"
#include "workspace/review/stage/overlays.h"
#include "workspace/review/stage/project_identity.h"
#include "workspace/review/stage/resume.h"

namespace corral::workspace {
namespace {

constexpr int kSnapshotAttempts = 5;

std::uint64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

TextMap read_host_refs(const git::Repository& repository) {
  if (repository.git_folder.empty()) return {};
  return read_refs(
      StagedTree(repository.common_folder),
      {nullptr, std::string(relative_to(repository.git_folder, repository.common_folder)), ""});
}

bool is_written_at_launch(const plan::Plan& plan, const std::string& text) {
  const auto has_text = [&](const auto& file) { return file.second == text; };
  return std::ranges::any_of(plan.launch.home_files.fresh, has_text) ||
         std::ranges::any_of(plan.launch.home_files.first, has_text) ||
         std::ranges::any_of(plan.launch.home_files.carried, has_text);
}

// Beyond the settings and mount points that each launch makes there.
bool has_written_in_home(const Review& review, const plan::Plan& plan) {
  const StageOverlay& last = review.overlays.back();
  if (last.name != plan::kHomeOverlay) return false;
  const StagedTree home(review, last);
  return std::ranges::any_of(
      compare_overlay(review, last, home, {}).changes, [&](const FileChange& change) {
        return change.staged.is_file() && change.staged.size > 0 &&
               !is_written_at_launch(plan, change.after(home).content().value_or(""));
      });
}

}  // namespace

Staging::Staging(const plan::Plan& plan, const std::string& run_id, bool quiet, Options options)
    : options_(std::move(options)), plan_(plan) {
  if (!plan.run.invocation.name.empty()) adopt_moved_reviews(plan.locations);
  const std::optional<Review> named = review_to_take_up(plan);
  try {
    if (named) {
      review_ = *named;
      take_up(plan, run_id, quiet);
    } else {
      begin(plan, run_id, quiet);
    }
    for (const std::string& path : plan.launch.staged.front().guarded) {
      if (std::ranges::count(review_.guarded, path) == 0) review_.guarded.push_back(path);
    }
    review_.identity = identity_of_folder(plan.locations.project);
    if (options_.snapshot.empty()) note_host_repository(review_, lock_.get());
    ReviewCovers::note(review_, plan);
    plan_.launch = with_staged_sources(plan.launch, review_);
    if (plan_.launch.sudo && options_.keeps_installs)
      keep_installs_in_review(review_, *plan_.launch.sudo);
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

void Staging::begin(const plan::Plan& plan, const std::string& run_id, bool quiet) {
  const std::string parent = resolve(reviews_folder(plan.locations.project_state)).path;
  {
    const Fd all = make_folders(parent);
    flock(all.get(), LOCK_EX);  // so that nobody takes the new folder for litter
    remove_litter(parent, "about");
    review_ = {join_path(parent, run_id), plan.run.invocation.name, {run_id}, nanoseconds_now()};
    make_folders(review_.folder);
    lock_ = review_.lock();
  }
  is_unused_ = true;
  review_.first_started = review_.started;
  review_.has_snapshot = true;
  options_.snapshot.empty() ? stage_folders(plan, quiet)
                            : fork_snapshot(options_.snapshot, plan.launch, review_);
}

// A commit on the host meanwhile could leave the stage with the old index and the new branch.
void Staging::stage_folders(const plan::Plan& plan, bool quiet) {
  const git::Repository repository = git::find_repository(plan.locations.project);
  review_.git_folder = repository.git_folder;
  review_.common_folder = repository.common_folder;
  for (int attempt = 1;; ++attempt) {
    const TextMap before = read_host_refs(repository);
    for (const plan::StagedFolder& folder : plan.launch.staged)
      add_layer(review_, plan.launch, folder, quiet || attempt > 1);
    snapshot_repository(review_);
    if (git_place_of(review_).overlay == nullptr ||
        (head_commit(before) == head_commit(review_.refs) &&
         value_or_empty(before, "HEAD") == value_or_empty(review_.refs, "HEAD"))) {
      return;
    }
    if (attempt == kSnapshotAttempts) {
      throw Error("git's HEAD kept moving while the project was staged",
                  {{"fix", "let git finish, and try again"}});
    }
    for (const StageOverlay& overlay : review_.overlays) remove_tree(lock_.get(), overlay.name);
    review_.overlays.clear();
    review_.stashes.clear();
  }
}

void Staging::take_up(const plan::Plan& plan, const std::string& run_id, bool quiet) {
  if (!options_.snapshot.empty()) {
    throw Error(fmt::format("review {} is pending, so a fork cannot have that name", review_.name),
                {{"use another name", "--name NAME"}});
  }
  lock_ = review_.lock();
  const auto is_same = [](const StageOverlay& overlay, const plan::StagedFolder& folder) {
    return overlay.name == folder.name && overlay.path == folder.path;
  };
  if (!std::ranges::equal(review_.overlays, plan.launch.staged, is_same)) {
    throw Error(
        fmt::format("review {} began with another git folder or kind of home", review_.title()),
        {{"finish it first", "corral apply " + review_.title()},
         {"or begin another", "--review --name NAME"}});
  }
  settle_review(review_);
  snapshot_late(review_);
  hide_later_commits(review_, plan.locations, denial_test(plan.launch, review_.project()));
  review_.runs.push_back(run_id);
  review_.started = nanoseconds_now();
  review_.is_home_only = false;
  if (!quiet) report("going on with the changes of review " + review_.title());
}

void Staging::note_launch() {
  is_unused_ = false;
  if (plan_.run.agent) note_conversation(review_);
  if (!options_.snapshot.empty()) return;  // it has every file as it was
  recent_.emplace(Fd(open(review_.project().path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
                  review_.started, denial_test(plan_.launch, review_.project()));
}

void Staging::discard() {
  recent_.reset();
  is_unused_ = review_.runs.size() == 1;
}

std::vector<Error> Staging::finish(bool quiet) {
  if (is_unused_) return {};
  std::vector<Error> notes;
  try {
    notes = conclude();
    if (quiet) notes.pop_back();
  } catch (const Error& error) {
    notes = {error, Error("what the run changed is kept in review " + review_.title())};
  }
  flock(lock_.get(), LOCK_UN);  // a forked process may hold the descriptor too
  return notes;
}

// The last note is the summary.
std::vector<Error> Staging::conclude() {
  const RecentFiles at_launch = recent_ ? recent_->stop() : RecentFiles();
  const StagedTree tree(review_, review_.project());
  // Its overlay has followed it, but what the host has there can no longer be found by its path.
  if (review_.is_stranded()) {
    sync_file_system(lock_.get());
    throw Error(review_.project().path + " was moved or removed during the run");
  }
  const FileChanges files = compare_overlay(review_, review_.project(), tree, read_ledger(review_));
  const auto count = files.retimed.size() + static_cast<std::size_t>(std::ranges::count(
                                                files.changes, false, &FileChange::is_container));
  const GitWork work = find_git_work(review_, plan_.locations, count > 0);
  std::vector<Error> notes;
  notes.reserve(work.not_carried.size() + 1);
  for (const std::string& note : work.not_carried)
    notes.emplace_back("an apply will not keep " + note);
  if (count == 0 && work.refs.empty() && notes.empty() && review_.name.empty() &&
      read_ledger(review_).empty())
    return {conclude_without_changes()};
  sync_file_system(lock_.get());
  settle_review(review_, at_launch);
  const std::string& title = review_.title();
  notes.push_back(Error(fmt::format("review {} holds {}; the project is as it was", title,
                                    describe_amount(count, work.refs)),
                        {{"see them", "corral diff " + title},
                         {"go on", command_to_resume(review_, plan_)},
                         {"take them", "corral apply " + title},
                         {"drop them", "corral discard " + title}}));
  return notes;
}

// An agent's login or history may be all that the run wrote. Of such reviews only the latest is
// kept, and those with a conversation.
Error Staging::conclude_without_changes() {
  if (!has_written_in_home(review_, plan_)) {
    review_.remove();
    return Error("the run changed nothing in the project");
  }
  for (const Review& earlier : list_reviews(plan_.locations.project_state)) {
    if (earlier.is_home_only && !earlier.is_in_use() && read_ledger(earlier).empty() &&
        !keeps_conversation(earlier))
      earlier.remove();
  }
  review_.is_home_only = true;
  sync_file_system(lock_.get());
  settle_review(review_);
  return Error("the run changed nothing in the project",
               {{"to go on", command_to_resume(review_, plan_)},
                {"to keep what it wrote in its private home", "corral apply " + review_.id()}});
}

}  // namespace corral::workspace
