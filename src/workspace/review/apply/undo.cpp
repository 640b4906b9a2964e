#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/repository.h"
#include "workspace/git/index.h"
#include "workspace/review/apply/apply.h"
#include "workspace/review/apply/file_search.h"
#include "workspace/review/apply/large_files.h"
#include "workspace/review/apply/steps.h"
#include "workspace/review/apply/times.h"
#include "workspace/review/stage/project_identity.h"

namespace corral::workspace {
namespace {

bool was_in_other_folder(const host::Locations& locations, const Journal& journal) {
  if (const auto review = find_review(locations.project_state, journal.review))
    return review->is_displaced();
  const Fd folder = make_folders(journal.folder);
  return is_other_folder(locations.project, "", entry_in(folder.get(), "journal").modified);
}

Journal find_apply(const host::Locations& locations, const std::string& review_id) {
  const std::vector<std::string> applies = list_applies(locations.project_state);
  std::string displaced;
  for (auto folder = applies.rbegin(); folder != applies.rend(); ++folder) {
    auto journal = Journal::load(*folder, "journal");
    if (!journal || (!review_id.empty() && journal->review != review_id)) continue;
    if (!review_id.empty() || !was_in_other_folder(locations, *journal)) return std::move(*journal);
    if (displaced.empty()) displaced = journal->review;
  }
  if (!displaced.empty()) {
    throw Error("the last apply was to an earlier folder at this path, not to this one",
                {{"if that was moved, in its new place", "corral undo"},
                 {"if this is that project, restored", "corral undo " + displaced}});
  }
  throw Error(review_id.empty() ? "this project has no apply to undo"
                                : "review " + review_id + " has no apply to undo");
}

class Reversal {
 public:
  Reversal(const host::Locations& locations, const Journal& applied,
           const std::optional<Review>& review, const NamedPaths& named)
      : applied_(applied),
        named_(named),
        stage_(review ? std::optional(StagedTree(*review, review->project())) : std::nullopt),
        git_(locations, git::find_repository(locations.project).common_folder),
        files_(applied),
        old_(make_folders(join_path(applied.folder, "old"))) {}

  void plan() {
    for (std::size_t index = 0; index < applied_.steps.size(); ++index) {
      if (is_wanted(applied_.steps[index])) reverse(index);
    }
    // A folder that the apply removed, or the user since, must be there for what goes back in it.
    for (std::size_t index = 0; index < steps.size(); ++index) {
      if (steps[index].after.exists()) provide_folder(JournalStep(steps[index]));
    }
    if (conflicts.empty()) note = settle_times_of_undo(applied_, git_, steps);
  }

  [[nodiscard]] bool is_wanted(const JournalStep& step) const {
    if (step.is_in_project()) return named_.covers(step.path);
    return named_.is_all() && step.role != JournalStep::Role::Objects &&
           step.role != JournalStep::Role::Ledger;
  }

  std::vector<JournalStep> steps;
  std::vector<std::string> conflicts;
  std::string note;

 private:
  void reverse(std::size_t index) {
    using Role = JournalStep::Role;
    const JournalStep& step = applied_.steps[index];
    const std::string name = std::to_string(index);
    const int top = files_.root(step);
    if (top == -1) return;  // a private home that has been cleaned away
    TreeEntry now = entry_at(top, step.path);
    JournalStep back{step.role, step.root, step.path, now, step.before, old_.get(), name};
    back.sets_time = step.before.has_content();
    if (step.role == Role::Time) {
      if (now.is_unedited(step.after)) steps.push_back(back);
      return;
    }
    if (is_version(step, now, step.before, old_.get(), name) && !was_rewritten(step, now)) return;
    if (step.role == Role::Index && has_switched(step)) return;
    // A file that has gone has nothing to lose, but a ref that has gone was packed or deleted.
    const bool is_as_applied = has_applied_version(index, now) ||
                               (now.is_folder() && step.after.is_folder()) ||
                               (!now.exists() && step.role == Role::File);
    if (!is_as_applied && step.is_checked()) return conflicts.push_back(step.path);
    if (!is_as_applied && step.role != Role::Index) return;
    if (step.before.has_content()) check_copy(index);
    if (!is_as_applied && !keep_staged_since(back)) return conflicts.push_back(step.path);
    if (step.before.is_folder()) coming_.insert(join_path(step.root, step.path));
    if (step.before.is_file() && step.before.links > 1 && step.role == Role::File) rejoin(back);
    steps.push_back(std::move(back));
  }

  // The apply made it anew with the same content, as another name of a new file.
  static bool was_rewritten(const JournalStep& step, const TreeEntry& now) {
    return step.role == JournalStep::Role::File && now.is_file() &&
           step.before.digest == step.after.digest && now.is_unedited(step.after);
  }

  // By its bytes where a sound copy of that version is at hand, as a digest can be forged.
  bool is_version(const JournalStep& step, TreeEntry& now, const TreeEntry& version, int copy_top,
                  const std::string& copy_path) {
    const int top = files_.root(step);
    if (!holds(top, step.path, now, version)) return false;
    if (!now.has_content()) return true;
    TreeEntry copy = entry_at(copy_top, copy_path);
    return copy.kind != now.kind || copy.size != now.size ||
           has_same_content(top, step.path, now, copy_top, copy_path) ||
           digest_at(copy_top, copy_path, copy) != version.digest;
  }

  bool has_applied_version(std::size_t index, TreeEntry& now) {
    const JournalStep& step = applied_.steps[index];
    const std::string kept = std::to_string(index) + ".new";
    if (step.role == JournalStep::Role::File && stage_ && !entry_in(old_.get(), kept).exists())
      return is_version(step, now, step.after, stage_->stage_of(step.path), step.path);
    return is_version(step, now, step.after, old_.get(), kept);
  }

  // The index then belongs to the branch that the user is on now.
  bool has_switched(const JournalStep& index) {
    const std::string path = join_path(folder_of(index.path), "HEAD");
    const std::string head = content_at(files_.root(index), path, kMaxInspectedBytes).value_or("");
    return !applied_.head.empty() && trim(head) != applied_.head;
  }

  // Takes back only the entries that the apply changed. False if the user has changed one again.
  bool keep_staged_since(JournalStep& back) {
    const std::string old = join_path(applied_.folder, "old/" + back.source_path);
    if (!back.before.is_file() || !has_entry(old + ".new")) return true;
    copy_entry(files_.root(back), back.path, back.before, git_.top(), "index");
    const std::string index = git_.path("index");
    TextMap current = list_index(git_, index);
    TextMap earlier = list_index(git_, old);
    TextMap applied = list_index(git_, old + ".new");
    for (const auto& [path, entry] : earlier) applied.try_emplace(path);
    TextMap changes;
    for (const auto& [path, entry] : applied) {
      if (entry == earlier[path] || current[path] == earlier[path]) continue;
      if (current[path] != entry) return false;
      changes[path] = earlier[path];
    }
    set_index_entries(git_, index, changes);
    set_modified_time(git_.top(), "index", back.before.modified);
    back.after = entry_in(git_.top(), "index");
    back.source = git_.top();
    back.source_path = "index";
    back.sets_time = true;
    return true;
  }

  // The file had other names. It becomes one with them again, unless they have been edited.
  void rejoin(JournalStep& back) {
    back.link_group = back.after.inode;
    int top = old_.get();
    std::string other = back.source_path + ".link";
    if (!entry_in(top, other).exists()) {
      top = files_.root(back);
      other = other_name_of(top, back.after.inode);
    }
    const TreeEntry entry = entry_at(top, other);
    if (!entry.resembles(back.after) ||
        !has_same_content(top, other, entry, old_.get(), back.source_path))
      return;
    back.source = top;
    back.source_path = other;
    back.links_to_source = true;
  }

  std::string other_name_of(int top, std::uint64_t inode) {
    if (!names_by_inode_) {
      std::set<std::uint64_t> linked;
      for (const JournalStep& step : applied_.steps) {
        if (step.before.is_file() && step.before.links > 1) linked.insert(step.before.inode);
      }
      const auto is_linked = [&](const std::string& /*path*/, const TreeEntry& entry) {
        return linked.contains(entry.inode);
      };
      names_by_inode_.emplace();
      for (const std::string& path : search_files(top, kMaxStagedPaths, is_linked))
        names_by_inode_->emplace(entry_at(top, path).inode, path);
    }
    return (*names_by_inode_)[inode];
  }

  void check_copy(std::size_t index) const {
    const JournalStep& step = applied_.steps[index];
    const std::string name = std::to_string(index);
    TreeEntry copy = entry_in(old_.get(), name);
    if (copy.exists() && digest_at(old_.get(), name, copy) == step.before.digest) return;
    throw Error(fmt::format("{}/old/{}, the earlier {}, is damaged; nothing was undone",
                            applied_.folder, name, step.path),
                {{"undo the others by name", "corral undo PATH..."}});
  }

  void provide_folder(const JournalStep& step) {
    const std::string folder = folder_of(step.path);
    const TreeEntry now = entry_at(files_.root(step), folder);
    if (now.is_folder() || !coming_.insert(join_path(step.root, folder)).second) return;
    if (now.exists()) return conflicts.push_back(folder);
    steps.push_back(
        {step.role, step.root, folder, now, {.kind = TreeEntry::Kind::Folder, .mode = 0755}});
  }

  const Journal& applied_;
  const NamedPaths& named_;
  std::optional<StagedTree> stage_;
  ScratchGit git_;
  StepRunner files_;
  Fd old_;
  std::set<std::string> coming_;
  std::optional<std::map<std::uint64_t, std::string>> names_by_inode_;
};

// What is undone becomes pending again.
JournalStep step_to_restore_ledger(const Review& review, TextMap ledger, const Journal& applied,
                                   const NamedPaths& named) {
  ledger.erase(kLedgerDone);
  for (const auto& [key, earlier] : applied.earlier_ledger) {
    const auto is_its = [&, &name = key](const std::string& path) {
      return is_within(name, ledger_file_key(review.project(), path));
    };
    if (!named.is_all() && std::ranges::none_of(named.paths, is_its)) continue;
    earlier.empty() ? void(ledger.erase(key)) : void(ledger[key] = earlier);
  }
  return step_to_write(JournalStep::Role::Ledger, review.folder, last_name(review.ledger_path()),
                       ledger_bytes(ledger));
}

}  // namespace

int undo_apply(const host::Locations& locations, const std::string& review_id,
               const NamedPaths& named) {
  ApplyLock lock(locations.project_state);
  const Journal applied = find_apply(locations, review_id);
  const std::optional<Review> review = find_review(locations.project_state, applied.review);
  const Fd in_use = review ? review->lock() : Fd();
  for (const std::string& name : named.paths) {
    const auto is_there = [&](const JournalStep& step) {
      return step.is_in_project() && is_within(step.path, name);
    };
    if (!name.empty() && std::ranges::none_of(applied.steps, is_there)) {
      throw Error(
          fmt::format("the last apply of review {} did not change {}", applied.review, name));
    }
  }
  Reversal reversal(locations, applied, review, named);
  reversal.plan();
  for (const std::string& path : reversal.conflicts) report(path + " has changed since the apply");
  if (!reversal.conflicts.empty()) {
    report(Error("nothing was undone, as that would lose your work",
                 {{"fix", "move those files aside, or take back later commits, and undo again"},
                  {"or undo the others by name", "corral undo PATH..."}}));
    return kExitConflict;
  }
  Journal journal{.review = applied.review, .steps = std::move(reversal.steps), .is_undo = true};
  if (named.is_all()) journal.retires = applied.folder;
  std::vector<std::string> lost;
  if (review) {
    TextMap ledger = read_ledger(*review);
    lost = restore_large_files(*review, applied.steps, ledger);
    journal.steps.push_back(step_to_restore_ledger(*review, std::move(ledger), applied, named));
  }
  lock.commit(std::move(journal));
  for (const std::string& path : lost) {
    report(
        fmt::format("the review no longer has {}: it was too large to keep twice, and has been "
                    "changed or removed since the apply",
                    path));
  }
  if (!reversal.note.empty()) report(reversal.note);
  report(review ? "undone; the changes are pending again in review " + review->title() : "undone");
  return 0;
}

}  // namespace corral::workspace
