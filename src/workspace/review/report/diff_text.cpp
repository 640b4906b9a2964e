#include <fmt/format.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "workspace/review/report/diff.h"
#include "workspace/review/report/wording.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxListedCommits = 20;
constexpr std::size_t kMaxDiffText = std::size_t{1} << 30;  // with its escapes and colours
constexpr std::size_t kWidestPathColumn = 60;
constexpr std::string_view kBold = "1";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kCyan = "36";

// Every line that reaches the user passes through here, and is escaped but for its tabs.
class DiffPrinter {
 public:
  explicit DiffPrinter(DiffStyle style) : style_(style) {}

  void line(std::string_view text, std::string_view colour = "") {
    const bool is_painted = style_.has_colour && !colour.empty();
    if (is_painted) output.append("\x1b[").append(colour).append("m");
    for (std::size_t tab = 0; (tab = text.find('\t')) != std::string_view::npos;) {
      output.append(printable(text.substr(0, tab))).append("\t");
      text.remove_prefix(tab + 1);
    }
    output.append(printable(text)).append(is_painted ? "\x1b[m\n" : "\n");
    if (output.size() <= kMaxDiffText) return;
    throw Error("the diff is longer than 1 GB", {{"list the files", "corral diff --stat"},
                                                 {"and name some", "corral diff PATH..."}});
  }

  void section(std::string_view title, const std::vector<std::string>& items,
               std::string_view colour = "") {
    if (items.empty()) return;
    line("#");
    line(fmt::format("# {}:", title), kBold);
    for (const std::string& item : items) line("#   " + item, colour);
  }

  void patch(std::string_view text, const std::string& margin = "") {
    bool in_hunk = false;
    while (!text.empty()) {
      const std::string_view row = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(text.size(), row.size() + 1));
      in_hunk = row.starts_with("@@") || (in_hunk && row.find_first_of(" +-\\") == 0);
      line(margin + std::string(row), colour_of(row, in_hunk));
    }
  }

  std::string output;

 private:
  static std::string_view colour_of(std::string_view row, bool in_hunk) {
    if (!in_hunk) return row.starts_with(' ') ? "" : kBold;
    if (row.starts_with('@')) return kCyan;
    if (row.starts_with('+')) return kGreen;
    return row.starts_with('-') ? kRed : "";
  }

  DiffStyle style_;
};

std::vector<std::string> commit_notes(const DiffView& view) {
  const CommitChanges& commits = view.pending.commits;
  std::vector<std::string> notes;
  if (!view.has_commits) return notes;
  if (!commits.problem.empty())
    notes.push_back("they cannot be brought across: " + commits.problem);
  for (const RefChange& ref : commits.refs) {
    notes.push_back(describe_ref(ref));
    const NewHistory& history = ref.history;
    for (std::size_t at = 0; at < std::min(history.commits.size(), kMaxListedCommits); ++at) {
      notes.push_back(
          fmt::format("  {:.7} {}", history.commits[at].id, history.commits[at].subject));
    }
    if (history.commits.size() > kMaxListedCommits) notes.emplace_back("  ...");
    if (!history.unseen.empty()) {
      notes.push_back(fmt::format(
          "  has other content than is shown here in {}, such as {}: corral diff --commits",
          count_of(history.unseen.size(), "file"), history.unseen.front()));
    }
  }
  if (!commits.head.empty()) notes.push_back("the run switched to " + branch_of_head(commits.head));
  return notes;
}

std::vector<std::string> hold_notes(const DiffView& view) {
  TextMap reasons;
  for (const FileChange* change : view.shown) {
    if (change->hold) reasons[change->path] = change->hold->text();
  }
  for (const auto& [path, fold] : view.folds) {
    reasons[path] = fmt::format("{}, {} not shown", fold.hold.text(), count_of(fold.files, "file"));
  }
  for (const RefChange& ref : view.pending.commits.refs) {
    for (const auto& [path, hold] : ref.history.holds) {
      if (!view.has_commits) break;
      reasons.emplace(hold.folds() ? hold.root : path, fmt::format("{}, in a commit", hold.text()));
    }
  }
  std::vector<std::string> notes;
  for (const auto& [path, reason] : reasons) notes.push_back(fmt::format("{}  ({})", path, reason));
  return notes;
}

// What a patch has no way to say.
std::string beyond_a_patch(const FileChange& change) {
  const TreeEntry& host = change.host;
  if (std::max(change.staged.size, host.size) > kMaxPatchedBytes) return "too large";
  if (change.staged.is_folder() && !host.exists()) return "a new, empty folder";
  if (host.is_folder() && !change.staged.exists()) return "an empty folder, deleted";
  const std::uint32_t usual =
      host.kind == change.staged.kind ? host.usable_mode() : change.mode & ~2U;
  const std::uint32_t told_by_git = change.staged.is_file() ? 0111 : 0;
  if (((usual ^ change.mode) & ~told_by_git) == 0) return "";
  return fmt::format("mode {:03o}", change.mode);
}

void print_notes(const DiffView& view, DiffPrinter& printer) {
  std::vector<std::string> conflicts;
  std::vector<std::string> merged;
  std::vector<std::string> others;
  for (const FileChange* change : view.shown) {
    if (change->stays_on_branch) continue;
    if (!change->conflict.empty()) conflicts.push_back(change->path + ": " + change->conflict);
    if (change->merged) merged.push_back(change->path);
    if (change->host.is_file() && change->host.links > 1 && change->staged.exists())
      others.push_back(change->path + ": its other hard links stay as they are");
    if (view.crowded_out.contains(change)) {
      others.push_back(change->path + ": too large beside the others, so name it alone");
    } else if (const std::string note = beyond_a_patch(*change); !note.empty()) {
      others.push_back(change->path + ": " + note);
    }
  }
  if (!view.retimed.empty()) {
    others.push_back(fmt::format("only the time has changed of {}, such as {}",
                                 count_of(view.retimed.size(), "file"),
                                 view.retimed.front()->path));
  }
  for (const std::string& path : view.pending.files.special) {
    others.push_back(path + ": a device, pipe or socket, which is never applied");
  }
  std::vector<std::string> concerns;
  concerns.reserve(view.concerns.size());
  for (const Concern& concern : view.concerns)
    concerns.push_back(concern.place() + ": " + concern.text);
  const Review& review = view.pending.review;
  printer.line(fmt::format("# Review {}: {}{}", review.title(),
                           count_of(view.shown.size() + view.retimed.size(), "change"),
                           review.is_in_use() ? " so far" : ""),
               kBold);
  printer.section("Commits", commit_notes(view));
  if (view.has_commits) printer.section("Not kept", view.pending.commits.not_carried, kYellow);
  printer.section("Applied only when named", hold_notes(view), kYellow);
  printer.section("Look closely", concerns, kYellow);
  printer.section("Conflicts", conflicts, kRed);
  printer.section("Merged with your edits", merged);
  printer.section("Not in the patch", others);
  printer.line("");
}

// A link with deceptive characters makes all of its patch binary, so such links get their own.
std::string exact_patch(const DiffView& view) {
  const auto is_deceptive = [](const FileVersion& side) {
    return side.is_link && has_deceptive_characters(side.content().value_or(""));
  };
  const StagedTree& tree = view.pending.tree;
  std::vector<const FileChange*> links;
  std::vector<const FileChange*> rest;
  for (const FileChange* change : view.patched) {
    const bool is_apart = is_deceptive(change->before(tree)) || is_deceptive(change->after(tree));
    (is_apart ? links : rest).push_back(change);
  }
  std::string text = Patch(view.pending, rest, false).text(true);
  text += Patch(view.pending, links, false).text(true);
  return text;
}

}  // namespace

std::string shown_patch(std::string_view text, DiffStyle style) {
  DiffPrinter printer(style);
  printer.patch(text);
  return std::move(printer.output);
}

std::string diff_as_patch(const DiffView& view, DiffStyle style) {
  DiffPrinter printer(style);
  print_notes(view, printer);
  printer.patch(Patch(view.pending, view.patched, true).text(false), style.is_terminal ? "" : "# ");
  std::string patch =
      style.is_terminal ? Patch(view.pending, view.patched, false).text(false) : exact_patch(view);
  if (!style.is_terminal && !style.has_colour) return std::move(patch.insert(0, printer.output));
  printer.patch(patch);
  return std::move(printer.output);
}

std::string diff_as_stat(const DiffView& view, DiffStyle style) {
  DiffPrinter printer(style);
  print_notes(view, printer);
  const auto rows = view.counted();
  const auto name_of_row = [](const auto& row) {
    const std::string& from = row.second.renamed_from;
    return printable(from.empty() ? row.first->path : from + " -> " + row.first->path);
  };
  std::size_t width = 0;
  for (const auto& row : rows)
    width = std::max(width, std::min(name_of_row(row).size(), kWidestPathColumn));
  std::size_t added = 0;
  std::size_t removed = 0;
  for (const auto& row : rows) {
    const PatchEntry& entry = row.second;
    const std::string counts = entry.added
                                   ? fmt::format("+{} -{}", *entry.added, entry.removed.value_or(0))
                                   : (entry.path.empty() ? "" : "binary");
    printer.line(trim(fmt::format("{:9}{:{}}  {}", status_of(*row.first, entry), name_of_row(row),
                                  width, counts)));
    added += entry.added.value_or(0);
    removed += entry.removed.value_or(0);
  }
  printer.line(fmt::format("{}, +{} -{}", count_of(rows.size(), "file"), added, removed), kBold);
  return printer.output;
}

std::string diff_of_commits(const DiffView& view, DiffStyle style) {
  DiffPrinter printer(style);
  print_notes(view, printer);
  PendingChanges& pending = view.pending;
  std::vector<std::string> tips;
  tips.reserve(pending.commits.refs.size());
  for (const RefChange& ref : pending.commits.refs) tips.push_back(ref.staged);
  if (tips.empty()) return printer.output;
  printer.patch(pending.git.run({{"log", "--stdin", "-p", "--cc", "-M", "--reverse"},
                                 revisions(tips, without_side_branches(pending.commits.host))}));
  return printer.output;
}

}  // namespace corral::workspace
