#include "workspace/review/apply/transaction.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <tuple>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "workspace/file_system.h"
#include "workspace/review/apply/held_signals.h"
#include "workspace/review/apply/steps.h"

namespace corral::workspace {
namespace {

// A folder is emptied before it goes, and made before it is filled.
bool comes_first(const JournalStep& one, const JournalStep& other) {
  const auto phase = [](const JournalStep& step) {
    return std::tuple(step.role, step.after.exists());
  };
  if (phase(one) != phase(other)) return phase(one) < phase(other);
  return one.after.exists() ? one.path < other.path : one.path > other.path;
}

void keep_replaced(JournalStep& step, int top, int old, const std::string& name) {
  const Fd file = step.before.is_file() ? open_tree_file(top, step.path) : Fd();
  copy_entry(top, step.path, step.before, old, name, file.get());
  digest_at(old, name, step.before);
  if (!file || step.before.links < 2 || step.role != JournalStep::Role::File) return;
  // This fails between file systems, and undo then searches the project for another name.
  std::ignore = linkat(open_tree_folder(top, folder_of(step.path)).get(),
                       last_name(step.path).c_str(), old, (name + ".link").c_str(), 0);
}

void keep_for_undo(JournalStep& step, int top, int old, const std::string& name) {
  using Role = JournalStep::Role;
  if (step.role == Role::Ledger || step.role == Role::Time) return;
  if (step.before.has_content()) keep_replaced(step, top, old, name);
  if (step.role == Role::File && step.content) replace_file(old, name + ".new", *step.content);
  if (step.role == Role::Index)
    copy_entry(step.source, step.source_path, step.after, old, name + ".new");
}

void stop_if_told(const HeldSignals& signals) {
  if (signals.is_told_to_end()) throw Error("interrupted");
}

void prepare_steps(Journal& journal, StepRunner& runner, const HeldSignals& signals) {
  const Fd old = journal.is_undo ? Fd() : make_folders(join_path(journal.folder, "old"));
  std::map<std::string, std::uint32_t> folder_modes;
  for (std::size_t index = 0; index < journal.steps.size(); ++index) {
    stop_if_told(signals);
    JournalStep& step = journal.steps[index];
    const auto [mode, is_new] = folder_modes.emplace(join_path(step.root, folder_of(step.path)), 0);
    const TreeEntry around =
        is_new ? entry_at(runner.root(step), folder_of(step.path)) : TreeEntry();
    if (around.is_folder()) mode->second = around.mode;
    step.folder_mode = mode->second;
    if (old) keep_for_undo(step, runner.root(step), old.get(), std::to_string(index));
  }
}

void rename_or_throw(const std::string& from, const std::string& to) {
  check(rename(from.c_str(), to.c_str()), "write", to);
}

}  // namespace

ApplyLock::ApplyLock(std::string project_state) : project_state_(std::move(project_state)) {
  try {
    folder_ = make_folders(applied_folder(project_state_));
  } catch (const SystemError& error) {
    // With no such folder no apply is under way, and a discard must be able to make room.
    if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
    no_room_ = error.code();
    return;
  }
  wait_for_lock(folder_.get(), LOCK_EX, applied_folder(project_state_));
  recover();
}

std::string ApplyLock::pending() const {
  return join_path(applied_folder(project_state_), "pending");
}

void ApplyLock::recover() {
  const HeldSignals signals;
  if (const auto done = Journal::load(pending(), "journal")) {
    StepRunner(*done).close_folders(true);
    complete(*done);
    report(fmt::format("an interrupted {} of review {} is now complete",
                       done->is_undo ? "undo" : "apply", done->review));
  } else if (const auto begun = Journal::load(pending(), "planned")) {
    roll_back(*begun);
    report(fmt::format("an interrupted {} of review {} is rolled back",
                       begun->is_undo ? "undo" : "apply", begun->review));
  }
  remove_tree(folder_.get(), "pending");
}

void ApplyLock::roll_back(const Journal& journal) {
  StepRunner runner(journal);
  for (std::size_t index = journal.steps.size(); index-- > 0;) runner.roll_back(index);
  runner.close_folders(false);
  runner.sync();
  unlink(join_path(pending(), "planned").c_str());
  remove_tree(folder_.get(), "pending");
}

void ApplyLock::complete(const Journal& journal) {
  StepRunner runner(journal);
  for (std::size_t index = 0; index < journal.steps.size(); ++index) runner.tidy(index);
  if (!journal.retires.empty()) {
    unlink(join_path(journal.retires, "journal").c_str());
    remove_tree(folder_.get(), std::string(name_of(journal.retires)));
  }
  if (journal.is_undo) return remove_tree(folder_.get(), "pending");
  take_over(pending());
}

void ApplyLock::take_over(const std::string& folder) {
  const std::vector<std::string> earlier = list_applies(project_state_);
  const std::string last = earlier.empty() ? "0" : last_name(earlier.back());
  const std::string name = fmt::format("{:08}", std::strtoull(last.c_str(), nullptr, 10) + 1);
  remove_tree(folder_.get(), name);
  rename_or_throw(folder, join_path(applied_folder(project_state_), name));
}

void ApplyLock::commit(Journal journal) {
  if (!folder_) throw SystemError("create " + applied_folder(project_state_), no_room_);
  journal.token = fmt::format("{:08x}", random_bits() >> 32);
  journal.folder = pending();
  std::ranges::stable_sort(journal.steps, comes_first);
  StepRunner runner(journal);
  const HeldSignals signals;
  try {
    const Fd folder = make_folders(pending());
    prepare_steps(journal, runner, signals);
    journal.save("planned");
    for (const int around : {folder.get(), folder_.get()}) check(fsync(around), "write", pending());
    for (std::size_t index = 0; index < journal.steps.size(); ++index) {
      stop_if_told(signals);
      runner.carry_out(index);
    }
    runner.sync();
    rename_or_throw(join_path(pending(), "planned"), join_path(pending(), "journal"));
    fsync(folder.get());
  } catch (const Error& error) {
    roll_back(journal);
    if (signals.is_told_to_end()) report("interrupted; nothing was changed");
    throw Error(fmt::format("{}; nothing was changed", error.what()), error.fixes());
  }
  complete(journal);
  if (signals.is_told_to_end())
    report(fmt::format("interrupted, but the {} is complete", journal.is_undo ? "undo" : "apply"));
}

void finish_interrupted_apply(const std::string& project_state) {
  if (access(join_path(applied_folder(project_state), "pending").c_str(), F_OK) == 0) {
    const ApplyLock recovered(project_state);
  }
}

}  // namespace corral::workspace
