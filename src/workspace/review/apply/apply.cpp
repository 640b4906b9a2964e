#include "workspace/review/apply/apply.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/text.h"
#include "plan/staging.h"
#include "workspace/review/apply/carry_commits.h"
#include "workspace/review/apply/large_files.h"
#include "workspace/review/apply/times.h"
#include "workspace/review/report/wording.h"
#include "workspace/review/stage/databases.h"
#include "workspace/review/stage/resume.h"

namespace corral::workspace {
namespace {

using ChangeChoice = std::vector<bool>;

// Widens and narrows the choice until it can be carried out: a file needs the folders around it,
// and a folder can go only with all that it holds.
void make_whole(const std::vector<FileChange>& changes, ChangeChoice& chosen) {
  std::map<std::string, std::size_t> folders;
  for (std::size_t index = 0; index < changes.size(); ++index) {
    if (changes[index].staged.is_folder() != changes[index].host.is_folder()) {
      folders[changes[index].path] = index;
    }
  }
  const auto folder_around = [&](std::size_t index) {
    return folders.find(folder_of(changes[index].path));
  };
  for (const auto& [path, index] : folders) {
    if (changes[index].is_container && changes[index].staged.is_folder()) chosen[index] = false;
  }
  for (std::size_t index = changes.size(); index-- > 0;) {
    const auto around = folder_around(index);
    if (around == folders.end()) continue;
    const FileChange& folder = changes[around->second];
    if (folder.host.is_folder() && !chosen[index]) chosen[around->second] = false;
    if (folder.staged.is_folder() && chosen[index] && (!folder.host.exists() || !folder.hold)) {
      chosen[around->second] = true;
    }
  }
  for (std::size_t index = 0; index < changes.size(); ++index) {
    const auto around = folder_around(index);
    if (around != folders.end() && !changes[around->second].host.is_folder() &&
        !chosen[around->second]) {
      chosen[index] = false;
    }
  }
}

bool goes_with_branch(const FileChange& change, const NamedPaths& named) {
  return change.stays_on_branch && named.is_all();
}

ChangeChoice choose_changes(const std::vector<FileChange>& changes, const NamedPaths& named) {
  ChangeChoice chosen;
  for (const FileChange& change : changes) {
    const bool is_held = change.hold && !change.is_container;
    chosen.push_back(
        !goes_with_branch(change, named) &&
        (is_held ? named.names(change.path, *change.hold) : named.covers(change.path)));
  }
  make_whole(changes, chosen);
  return chosen;
}

void note_applied(const StageOverlay& overlay, const FileChange& change, ApplyDraft& draft) {
  ByteWriter base;
  change.staged.write(base);
  draft.ledger[ledger_file_key(overlay, change.path)] = base.bytes();
}

void add_file_step(const StageOverlay& overlay, const StagedTree& tree, FileChange& change,
                   ApplyDraft& draft) {
  digest_at(tree.stage_of(change.path), change.path, change.staged);
  const TreeEntry& staged = change.staged;
  JournalStep step{
      overlay.name == plan::kHomeOverlay ? JournalStep::Role::Home : JournalStep::Role::File,
      overlay.path,
      change.path,
      change.host,
      {.kind = staged.kind, .mode = change.mode, .size = staged.size, .digest = staged.digest},
      tree.stage_of(change.path),
      change.path,
      change.merged};
  if (change.merged) {
    step.after.size = change.merged->size();
    step.after.digest = digest_of(*change.merged);
  } else if (staged.has_content()) {
    step.after.modified = staged.modified;
    step.sets_time = true;
    // A held file must not be open to later edits through a name that is not held.
    const bool may_share = !change.hold || change.hold->kind == Hold::Kind::Ignored;
    if (staged.is_file() && staged.links > 1 && may_share) step.link_group = staged.inode;
  }
  draft.steps.push_back(std::move(step));
  note_applied(overlay, change, draft);
}

void describe_file(const FileChange& change, ApplyDraft& draft) {
  if (change.may_revive_edit) {
    draft.lines.push_back(
        fmt::format("check {}: if the run read an edit that you made meanwhile and have taken "
                    "back, it is there again",
                    change.path));
  } else if (change.merged) {
    draft.lines.push_back("merged your edits to " + change.path);
  }
  if (change.hold && change.hold->kind == Hold::Kind::Masked)
    draft.lines.push_back(change.path + " has placeholders, and not your credentials");
}

// The file keeps its mode. The hunks that are left become the run's change to a new base.
void add_partial_step(PendingChanges& pending, FileChange& change,
                      const std::optional<std::string>& base, ApplyDraft& draft) {
  const StageOverlay& overlay = pending.review.project();
  const bool changes_mode = change.mode != change.host.usable_mode();
  change.mode = change.host.usable_mode();
  add_file_step(overlay, pending.tree, change, draft);
  draft.lines.push_back("a part of " + change.path + " stays pending");
  const std::string key = ledger_file_key(overlay, change.path);
  draft.ledger.erase(key);
  if (!base) {
    if (pending.ledger.contains(key)) draft.ledger[key] = pending.ledger[key];
    return;
  }
  Originals(pending.review).keep(change.path, *base);
  ByteWriter entry;
  TreeEntry{.kind = TreeEntry::Kind::File,
            .mode = changes_mode ? change.host.mode : change.staged.mode,
            .size = base->size(),
            .digest = digest_of(*base)}
      .write(entry);
  draft.ledger[key] = entry.bytes();
}

// Gives how many files it changes.
std::size_t add_project_steps(PendingChanges& pending, const Selection& selection,
                              const NamedPaths& named, ApplyDraft& draft) {
  std::size_t files = 0;
  const StageOverlay& overlay = pending.review.project();
  for (std::size_t index = 0; index < selection.chosen.size(); ++index) {
    FileChange& change = pending.files.changes[index];
    if (const auto part = selection.partial.find(index); part != selection.partial.end()) {
      add_partial_step(pending, change, part->second, draft);
      ++files;
    } else if (selection.chosen[index]) {
      add_file_step(overlay, pending.tree, change, draft);
      if (!std::ranges::binary_search(selection.marked, index)) describe_file(change, draft);
      files += change.is_container ? 0 : 1;
    } else if (selection.is_complete && goes_with_branch(change, named)) {
      digest_at(pending.tree.stage_of(change.path), change.path, change.staged);
      note_applied(overlay, change, draft);
    } else {
      draft.leaves_something = true;
    }
  }
  return files;
}

// The caches and the agent's state. Where another run has changed the same file, this one wins.
void add_home_steps(const Review& review, const StageOverlay& overlay, const StagedTree& tree,
                    ApplyDraft& draft) {
  std::vector<FileChange> changes = compare_overlay(review, overlay, tree, draft.ledger).changes;
  ChangeChoice chosen;
  for (const FileChange& change : changes) {
    chosen.push_back(change.host.kind != TreeEntry::Kind::Special &&
                     (change.conflict.empty() || !change.host.exists() ||
                      (change.staged.has_content() && change.host.has_content())));
  }
  make_whole(changes, chosen);
  for (std::size_t index = 0; index < changes.size(); ++index) {
    if (chosen[index]) add_file_step(overlay, tree, changes[index], draft);
  }
}

void report_unfinished(const PendingChanges& pending, const Selection& selection) {
  const std::vector<FileChange>& changes = pending.files.changes;
  const std::string& title = pending.review.title();
  for (const std::size_t index : selection.marked)
    report(fmt::format("conflict in {}: it has markers for you to resolve", changes[index].path));
  for (const std::size_t index : selection.conflicts)
    report(fmt::format("conflict in {}: {}", changes[index].path, changes[index].conflict));
  if (selection.is_complete) return;
  const char* commits = pending.commits.refs.empty() ? "" : ", with the run's commits";
  if (selection.conflicts.empty()) {
    return report(
        Error(fmt::format("the rest stays pending{}", commits),
              {{"go on", "corral apply -p " + title}, {"or drop it", "corral discard " + title}}));
  }
  const FileChange& first = changes[selection.conflicts.front()];
  const bool is_database = first.conflict == kDatabaseConflict;
  const std::string path = is_database ? database_of(first.path) : first.path;
  const std::string words = title + " " + shown_to_type(pending.git.locations(), path);
  std::vector<Fix> fixes = {{"compare", "corral diff " + words},
                            {"keep yours", "corral discard " + words},
                            {"or take the run's", "corral apply --overwrite " + words}};
  if (first.host.is_file() && first.staged.is_file() && !is_database) {
    fixes.insert(fixes.begin() + 1, {{"write both", "corral apply --markers " + title},
                                     {"merge them", "corral apply --mergetool " + title}});
  }
  report(Error(fmt::format("what conflicts stays pending{}", commits), fixes));
}

void report_not_kept(const PendingChanges& pending) {
  for (const std::string& note : pending.commits.not_carried) report("not kept: " + note);
}

void report_left(const PendingChanges& pending, const ChangeChoice& chosen,
                 const NamedPaths& named) {
  std::map<std::string, Hold> held;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const FileChange& change = pending.files.changes[index];
    if (chosen[index] || !change.hold || change.is_container || !named.covers(change.path) ||
        goes_with_branch(change, named))
      continue;
    held.emplace(change.hold->folds() ? change.hold->root : change.path, *change.hold);
  }
  for (const RefChange& ref : pending.commits.refs) {
    for (const auto& [path, hold] : ref.history.holds) {
      if (ref.is_held && named.covers(path)) held.emplace(hold.folds() ? hold.root : path, hold);
    }
  }
  for (const auto& [path, hold] : held)
    report(fmt::format("not applied: {} ({})", path, hold.text()));
  if (held.empty()) return;
  const std::string& title = pending.review.title();
  report(Error(
      "these are applied only when named",
      {{"for example", fmt::format("corral apply {} {}", title,
                                   shown_to_type(pending.git.locations(), held.begin()->first))},
       {"or drop them", "corral discard " + title}}));
}

// Or a second apply would take what the first held, once the run's rules have replaced the user's.
void keep_ignored_held(const PendingChanges& pending, const ChangeChoice& chosen,
                       ApplyDraft& draft) {
  const auto has_rules = [](const JournalStep& step) {
    return lowercase(last_name(step.path)) == ".gitignore" || step.path.ends_with("info/exclude");
  };
  if (std::ranges::none_of(draft.steps, has_rules)) return;
  const auto keep = [&](const std::string& path, const Hold& hold) {
    if (hold.kind == Hold::Kind::Ignored) draft.ledger[ledger_ignored_key(path)] = hold.root;
  };
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const FileChange& change = pending.files.changes[index];
    if (!chosen[index] && change.hold) keep(change.path, *change.hold);
  }
  for (const RefChange& ref : pending.commits.refs) {
    for (const auto& [path, hold] : ref.history.holds) keep(path, hold);
  }
}

Journal make_journal(const PendingChanges& pending, ApplyDraft& draft) {
  const Review& review = pending.review;
  if (!draft.leaves_something) draft.ledger[kLedgerDone] = review.runs.back();
  Journal journal{.review = review.id(), .steps = std::move(draft.steps), .head = draft.head};
  for (const auto& [key, value] : draft.ledger) {
    const std::string earlier = value_or_empty(pending.ledger, key);
    if (earlier != value) journal.earlier_ledger[key] = earlier;
  }
  journal.steps.push_back(step_to_write(JournalStep::Role::Ledger, review.folder,
                                        last_name(review.ledger_path()),
                                        ledger_bytes(draft.ledger)));
  return journal;
}

}  // namespace

int apply_review(const host::Locations& locations, Review review, const NamedPaths& named,
                 OnConflict on_conflict, const PatchDialogue* dialogue) {
  ApplyLock lock(locations.project_state);
  const Fd in_use = review.lock();
  if (!review.is_settled) settle_review(review);
  PendingChanges pending(locations, review);
  pending.require(named);
  const ChangeChoice offered = choose_changes(pending.files.changes, named);
  Selection selection{offered};
  if (dialogue != nullptr) {
    ask_about_each(pending, named, *dialogue, on_conflict, selection);
  } else {
    settle_conflicts(pending, on_conflict, selection);
  }
  make_whole(pending.files.changes, selection.chosen);

  ApplyDraft draft{.ledger = pending.ledger, .leaves_something = !selection.is_complete};
  std::size_t files = add_project_steps(pending, selection, named, draft);
  // The commits hold what is left too, so they wait for it.
  if (selection.is_complete) carry_commits(pending, named, draft);
  keep_ignored_held(pending, selection.chosen, draft);
  settle_times(pending, named, draft);
  files += std::ranges::count(draft.steps, JournalStep::Role::Time, &JournalStep::role);
  const StageOverlay& last = review.overlays.back();
  if (last.name == plan::kHomeOverlay)
    make_folders(last.path);  // `corral clean` may have removed it
  const StagedTree home(review, last);
  const bool is_whole = (named.is_all() && selection.is_complete) || !draft.leaves_something;
  if (last.name == plan::kHomeOverlay && is_whole) add_home_steps(review, last, home, draft);
  Journal journal = make_journal(pending, draft);
  if (journal.earlier_ledger.empty() && journal.steps.size() == 1) {
    report("nothing was applied");
  } else {
    lock.commit(journal);
    if (!draft.leaves_something) release_large_files(review, journal.steps);
    for (const std::string& line : draft.lines) report(line);
    report(files == 0 && draft.refs.empty()
               ? "nothing was applied to the project"
               : fmt::format("applied {} of review {}; to take it back: corral undo",
                             describe_amount(files, draft.refs), review.title()));
    forget_old_applies(lock, locations.project_state, kKeptApplies);
  }
  if (is_whole) report_not_kept(pending);
  report_left(pending, offered, named);
  report_unfinished(pending, selection);
  return selection.conflicts.empty() && selection.marked.empty() ? 0 : kExitConflict;
}

void forget_old_applies(const ApplyLock& /*lock*/, const std::string& project_state,
                        std::size_t keep) {
  const std::vector<std::string> applies = list_applies(project_state);
  if (keep > 0 && applies.size() <= keep) return;
  std::set<std::string> undoable;
  for (std::size_t index = 0; index < applies.size(); ++index) {
    if (index + keep < applies.size()) {
      unlink(join_path(applies[index], "journal").c_str());
      remove_tree(make_folders(applied_folder(project_state)).get(), last_name(applies[index]));
      continue;
    }
    try {
      if (const auto journal = Journal::load(applies[index], "journal")) {
        undoable.insert(journal->review);
      }
    } catch (const Error& error) {
      report_damage(error);  // it cannot be undone, and must not fail each later apply
    }
  }
  for (const Review& review : list_reviews(project_state)) {
    if (!undoable.contains(review.id()) && !review.is_pending() && !review.is_in_use() &&
        (keep == 0 || !keeps_conversation(review)))
      review.remove();
  }
}

}  // namespace corral::workspace
