#include "workspace/review/apply/selection.h"

#include <fmt/format.h>

#include <algorithm>

#include "workspace/git/hunks.h"
#include "workspace/git/text_merge.h"
#include "workspace/review/report/wording.h"

namespace corral::workspace {
namespace {

using Choice = PatchDialogue::Choice;

constexpr Choice kTakeIt{'y', "apply it"};
constexpr Choice kLeaveIt{'n', "leave it pending"};
constexpr Choice kStopAsking{'q', "leave this and all the rest, and apply what you have chosen"};

// With all that lies in it. A git folder's files make sense only together.
void leave_change(const std::vector<FileChange>& changes, std::size_t index, Selection& selection) {
  selection.is_complete = false;
  const std::string repository(repository_around(changes[index].path));
  const std::string& top = repository.empty() ? changes[index].path : repository;
  while (index > 0 && is_within(changes[index - 1].path, top)) --index;
  for (; index < changes.size() && is_within(changes[index].path, top); ++index) {
    selection.chosen[index] = false;
    selection.partial.erase(index);
  }
}

void settle_conflict(PendingChanges& pending, std::size_t index, OnConflict way,
                     Selection& selection) {
  if (!resolve_conflict(pending, pending.files.changes[index], way)) {
    selection.conflicts.push_back(index);
    leave_change(pending.files.changes, index, selection);
  } else if (way == OnConflict::Markers) {
    selection.marked.push_back(index);
  }
}

class ChangePicker {
 public:
  ChangePicker(PendingChanges& pending, const PatchDialogue& dialogue, Selection& selection)
      : pending_(pending), dialogue_(dialogue), selection_(selection) {}

  void pick(std::size_t index, OnConflict way) {
    const FileChange& change = pending_.files.changes[index];
    if (has_quit_) return leave_change(pending_.files.changes, index, selection_);
    if (!change.conflict.empty()) return pick_conflict(index, way);
    if (!pick_hunks(index) && !pick_whole(change))
      leave_change(pending_.files.changes, index, selection_);
  }

  // They hold the same changes, so they are offered only once all of those are taken.
  void pick_commits() {
    const CommitChanges& commits = pending_.commits;
    if (!selection_.is_complete || (commits.refs.empty() && commits.head.empty())) return;
    for (const RefChange& ref : commits.refs) show(describe_ref(ref) + "\n");
    if (!commits.head.empty()) show("a switch to " + branch_of_head(commits.head) + "\n");
    selection_.is_complete = ask("bring these across?", {kTakeIt, kLeaveIt}) == 'y';
  }

 private:
  void show(std::string_view patch) const { dialogue_.show(shown_patch(patch, dialogue_.style)); }

  char ask(const std::string& question, const std::vector<Choice>& choices) {
    const char answer = dialogue_.ask(question, choices);
    has_quit_ = answer == kStopAsking.letter;
    return answer;
  }

  void show_whole(const FileChange& change) const {
    if (std::max(change.staged.size, change.host.size) > kMaxPatchedBytes)
      return show(change.path + " is too large to show\n");
    if (!change.staged.has_content() && !change.host.has_content()) return;
    show(Patch(pending_, {&change}, !repository_around(change.path).empty()).text(false));
  }

  bool pick_whole(const FileChange& change) {
    show_whole(change);
    const char* verb =
        !change.host.exists() ? "add" : (change.staged.exists() ? "change" : "delete");
    return ask(fmt::format("{} {}{}?", verb, change.path, mode_note(change)),
               {kTakeIt, kLeaveIt, kStopAsking}) == 'y';
  }

  static std::string mode_note(const FileChange& change) {
    if (change.host.kind != change.staged.kind || change.host.usable_mode() == change.mode)
      return "";
    return fmt::format(", and its mode to {:03o}", change.mode);
  }

  void pick_conflict(std::size_t index, OnConflict way) {
    const FileChange& change = pending_.files.changes[index];
    show_whole(change);
    std::vector<Choice> choices = {kLeaveIt, {'o', "overwrite yours with the run's"}, kStopAsking};
    if (change.host.is_file() && change.staged.is_file())
      choices.insert(choices.begin(), {'t', "merge them in git mergetool"});
    if (marked_text(pending_, change))
      choices.insert(choices.begin(), {'m', "write both, with conflict markers"});
    if (way != OnConflict::Leave) choices = {kTakeIt, kLeaveIt, kStopAsking};
    const std::map<char, OnConflict> ways = {{'y', way},
                                             {'o', OnConflict::Overwrite},
                                             {'m', OnConflict::Markers},
                                             {'t', OnConflict::MergeTool}};
    const auto chosen =
        ways.find(ask(fmt::format("conflict in {}: {}.", change.path, change.conflict), choices));
    settle_conflict(pending_, index, chosen == ways.end() ? OnConflict::Leave : chosen->second,
                    selection_);
  }

  // False if the change has no parts to choose from.
  bool pick_hunks(std::size_t index) {
    FileChange& change = pending_.files.changes[index];
    if (!change.host.is_file() || !change.staged.is_file()) return false;
    const std::optional<std::string> before = change.before(pending_.tree).content();
    const std::optional<std::string> after = change.after(pending_.tree).content();
    if (!before || !after) return false;
    const std::vector<Hunk> hunks = find_hunks(pending_.git, *before, *after);
    if (hunks.size() < 2) return false;
    const std::vector<Hunk> taken = ask_about_hunks(change, hunks);
    if (taken.empty()) leave_change(pending_.files.changes, index, selection_);
    if (taken.empty() || taken.size() == hunks.size()) return true;
    const std::string text = with_hunks(*before, taken);
    // The run's own version, less the hunks that are left.
    const auto staged =
        content_at(pending_.tree.stage_of(change.path), change.path, kMaxInspectedBytes);
    selection_.partial[index] = staged ? merge_texts(pending_.git, *after, *staged, text) : staged;
    selection_.is_complete = false;
    change.merged = text;
    return true;
  }

  std::vector<Hunk> ask_about_hunks(const FileChange& change, const std::vector<Hunk>& hunks) {
    const std::vector<Choice> choices = {kTakeIt,
                                         kLeaveIt,
                                         {'a', "apply this and the rest of the file"},
                                         {'d', "leave this and the rest of the file"},
                                         kStopAsking};
    std::vector<Hunk> taken;
    char answer = 0;
    show(fmt::format("{}{}\n", change.path, mode_note(change)));
    for (std::size_t at = 0; at < hunks.size() && answer != 'd' && !has_quit_; ++at) {
      if (answer != 'a') {
        show(hunks[at].text);
        answer = ask(fmt::format("apply hunk {} of {} in {}?", at + 1, hunks.size(), change.path),
                     choices);
      }
      if (answer == 'y' || answer == 'a') taken.push_back(hunks[at]);
    }
    return taken;
  }

  PendingChanges& pending_;
  const PatchDialogue& dialogue_;
  Selection& selection_;
  bool has_quit_ = false;
};

}  // namespace

void settle_conflicts(PendingChanges& pending, OnConflict way, Selection& selection) {
  for (std::size_t index = 0; index < selection.chosen.size(); ++index) {
    if (selection.chosen[index] && !pending.files.changes[index].conflict.empty())
      settle_conflict(pending, index, way, selection);
  }
}

void ask_about_each(PendingChanges& pending, const NamedPaths& named, const PatchDialogue& dialogue,
                    OnConflict way, Selection& selection) {
  dialogue.show(diff_as_stat(DiffView(pending, named), dialogue.style));
  ChangePicker picker(pending, dialogue, selection);
  for (std::size_t index = 0; index < selection.chosen.size(); ++index) {
    if (selection.chosen[index] && !pending.files.changes[index].is_container)
      picker.pick(index, way);
  }
  if (named.is_all()) picker.pick_commits();
}

}  // namespace corral::workspace
