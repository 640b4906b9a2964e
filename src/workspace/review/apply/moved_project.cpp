#include "workspace/review/apply/moved_project.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/files.h"
#include "base/report.h"
#include "base/resolve.h"
#include "git/repository.h"
#include "host/find_locations.h"
#include "plan/staging.h"
#include "record/store.h"
#include "workspace/review/apply/held_signals.h"
#include "workspace/review/apply/transaction.h"
#include "workspace/review/stage/bases.h"
#include "workspace/review/stage/project_identity.h"

namespace corral::workspace {
namespace {

void move_path(std::string& path, const std::string& from, const std::string& to) {
  if (!from.empty() && !path.empty() && is_within(path, from))
    path = normalise(join_path(to, relative_to(path, from)));
}

// Where the folder has no identity, one of its files may still be the very file that the run found.
bool has_file_of(const Review& review, const std::string& project) {
  const Fd top = open_tree_folder(AT_FDCWD, project);
  return std::ranges::any_of(read_bases(review, review.project()), [&](const auto& known) {
    const TreeEntry& base = known.second.entry;
    if (!base.is_file()) return false;
    const TreeEntry now = entry_at(top.get(), known.first);
    return now.inode == base.inode && now.changed == base.changed;
  });
}

bool belongs_here(const Review& review, const host::Locations& locations,
                  const std::string& identity) {
  if (review.project().path == locations.project) return false;
  if (!review.identity.empty()) return review.identity == identity;
  return review.is_stranded() && has_file_of(review, locations.project);
}

std::string review_of_apply(const std::string& folder) {
  try {
    return Journal::load(folder, "journal").value_or(Journal()).review;
  } catch (const Error& error) {
    report_damage(error);
    return "";
  }
}

class ProjectMove {
 public:
  ProjectMove(const host::Locations& locations, const std::string& old_state, const Review& sample)
      : locations_(locations),
        old_state_(old_state),
        sample_(sample),
        repository_(git::find_repository(locations.project)) {}

  // Every step can be repeated, and a review's own paths change last, so a kill loses nothing.
  void carry_out(std::vector<Review> reviews, bool with_home) {
    std::vector<Fd> locks;
    locks.reserve(reviews.size());
    for (const Review& review : reviews) locks.push_back(review.lock());
    const std::string interrupted = join_path(applied_folder(old_state_), "pending");
    for (const char* name : {"planned", "journal"}) rewrite_journal(interrupted, name, false);
    const ApplyLock old_lock(old_state_);
    const HeldSignals signals;
    if (old_state_ != locations_.project_state) move_state(reviews, with_home);
    for (Review& review : reviews) {
      review.folder = join_path(reviews_folder(locations_.project_state), name_of(review.folder));
      for (StageOverlay& overlay : review.overlays) {
        if (overlay.name == plan::kHomeOverlay) {
          overlay.path = join_path(resolve(locations_.project_state).path, name_of(overlay.path));
        } else {
          move_to_project(overlay.path);
        }
      }
      if (!repository_.git_folder.empty() && review.git_folder != review.common_folder) {
        review.git_folder = repository_.git_folder;
      } else {
        move_to_project(review.git_folder);
      }
      move_to_project(review.common_folder);
      review.identity = identity_of_folder(locations_.project);
      review.save();
    }
  }

 private:
  void move_to_project(std::string& path) const {
    if (is_within(path, sample_.project().path)) {
      move_path(path, sample_.project().path, locations_.project);
    } else if (!repository_.common_folder.empty()) {
      move_path(path, sample_.common_folder, repository_.common_folder);
    }
  }

  void rewrite_journal(const std::string& folder, const char* name, bool with_state) const {
    std::optional<Journal> journal = Journal::load(folder, name);
    if (!journal) return;
    const std::string from = resolve(old_state_).path;
    const std::string to = resolve(locations_.project_state).path;
    for (JournalStep& step : journal->steps) {
      if (!is_within(step.root, from)) {
        if (step.root != locations_.project) move_to_project(step.root);
      } else if (with_state) {
        move_path(step.root, from, to);
      }
    }
    journal->save(name);
  }

  void move_state(const std::vector<Review>& reviews, bool with_home) const {
    ApplyLock lock(locations_.project_state);
    for (const std::string& folder : list_applies(old_state_)) {
      if (std::ranges::count(reviews, review_of_apply(folder), &Review::id) == 0) continue;
      rewrite_journal(folder, "journal", true);
      lock.take_over(folder);
    }
    for (const char* name : {"home", "logins", "conversations"}) {
      // This fails, as it should, where the project has a home of its own by now.
      if (with_home)
        rename(join_path(old_state_, name).c_str(),
               join_path(locations_.project_state, name).c_str());
    }
    const Fd all = make_folders(reviews_folder(locations_.project_state));
    for (const Review& review : reviews) {
      check(renameat(AT_FDCWD, review.folder.c_str(), all.get(), last_name(review.folder).c_str()),
            "move", review.folder);
    }
  }

  const host::Locations& locations_;
  const std::string& old_state_;
  Review sample_;
  git::Repository repository_;
};

void take_reviews(const host::Locations& locations, std::string_view named) {
  const std::string identity = identity_of_folder(locations.project);
  const bool is_ours = find_review(locations.project_state, named).has_value();
  for (const std::string& state : record::list_projects(locations)) {
    const bool is_own_state = state == locations.project_state;
    std::vector<Review> moved;
    bool is_same_folder = true;
    for (Review& review : list_sound_reviews(state)) {
      const bool is_named =
          (!is_ours || is_own_state) && review.id() == named && review.is_stranded();
      const bool is_here = belongs_here(review, locations, identity) ||
                           (is_own_state && review.project().path != locations.project);
      if ((!is_here && !is_named) || review.is_in_use()) continue;
      is_same_folder = is_same_folder && is_here;
      moved.push_back(std::move(review));
    }
    if (moved.empty()) continue;
    const std::string old_path = moved.front().project().path;
    // A new project at the old path has taken over the home.
    ProjectMove(locations, state, moved.front())
        .carry_out(moved, is_same_folder && !has_entry(old_path));
    report(old_path == locations.project
               ? fmt::format("review {} now belongs to this folder", moved.front().title())
               : fmt::format("the project at {} was at {}, and its reviews have followed it",
                             locations.project, old_path));
  }
}

void send_after_renamed_folders(const host::Locations& locations) {
  std::set<std::string> identities;
  for (const Review& review : list_sound_reviews(locations.project_state)) {
    if (review.is_displaced()) identities.insert(review.identity);
  }
  for (const std::string& identity : identities) {
    const std::string folder = find_folder_beside(locations.project, identity);
    if (!folder.empty()) take_reviews(host::with_project(locations, folder), "");
  }
}

void mention_displaced_reviews(const host::Locations& locations) {
  for (const Review& review : list_sound_reviews(locations.project_state)) {
    if (!review.is_displaced() || !review.is_pending()) continue;
    report(
        Error(fmt::format("review {} is pending for an earlier folder at {}, not for this one",
                          review.title(), locations.project),
              {{"if that was moved, in its new place", "corral diff"},
               {"if this is that project, cloned again or restored", "corral diff " + review.id()},
               {"or drop it", "corral discard " + review.id()}}));
  }
}

}  // namespace

void adopt_moved_reviews(const host::Locations& locations, std::string_view named) {
  send_after_renamed_folders(locations);
  take_reviews(locations, named);
  mention_displaced_reviews(locations);
}

std::vector<Review> list_stranded_reviews(const host::Locations& locations) {
  std::vector<Review> stranded;
  for (const std::string& state : record::list_projects(locations)) {
    for (Review& review : list_sound_reviews(state)) {
      if (!has_entry(review.project().path) && review.is_pending())
        stranded.push_back(std::move(review));
    }
  }
  return stranded;
}

}  // namespace corral::workspace
