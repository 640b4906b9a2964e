// corral apply, discard and undo.

#include "workspace/review/apply/apply.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <set>

#include "base/path.h"
#include "base/report.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "cli/review_target.h"
#include "workspace/guard/held_diff.h"
#include "workspace/guard/restore.h"

namespace corral::cli {
namespace {

constexpr policy::FlagSpec kNeverAsks = {"--yes", "",
                                         "Changes nothing: a held file must still be named"};

// A path that a live-mode run holds a file at means that file, and not a review's change.
std::vector<workspace::HeldFile> take_held(ReviewTarget& target) {
  std::vector<workspace::HeldFile> held = target.held();
  const bool has_review = target.review().has_value();
  const std::set<std::string, std::less<>> named(target.paths.begin(), target.paths.end());
  std::set<std::string, std::less<>> taken;
  std::erase_if(held, [&](const workspace::HeldFile& file) {
    bool is_meant = false;
    for (std::string_view path = file.path; path.size() > 1; path = parent_of(path)) {
      if (!named.contains(path) ||
          (path != file.path && (has_review || path == target.locations.project)))
        continue;
      taken.emplace(path);
      is_meant = true;
    }
    return !is_meant;
  });
  std::erase_if(target.paths, [&](const std::string& path) { return taken.contains(path); });
  return held;
}

std::vector<workspace::HeldFile> choose_held(const Arguments& arguments, ReviewTarget& target,
                                             const std::string& verb) {
  if (!arguments.has("--held")) return take_held(target);
  std::vector<workspace::HeldFile> held = target.held();
  if (held.empty() && target.review()) {
    throw Error("--held is for a live run's files, and what a review holds back must be named",
                {{"to see it", "corral diff --stat"},
                 {"then", verb == "discard" ? "corral discard PATH" : "corral apply PATH"}});
  }
  if (held.empty())
    throw Error("no held file is there to " + verb, {{"to see what is pending", "corral diff"}});
  target.paths.clear();
  return held;
}

void refuse_unnamed_held(const ReviewTarget& target, const std::string& verb) {
  const std::vector<workspace::HeldFile> held = target.held();
  if (target.review() || held.empty()) return;
  throw Error("there are only held files, and each must be named",
              {{"to see them", "corral diff"},
               {"then", "corral " + verb + " PATH"},
               {"or, for all", "corral " + verb + " --held"}});
}

workspace::OnConflict choose_on_conflict(const Arguments& arguments) {
  using Way = workspace::OnConflict;
  Way chosen = Way::Leave;
  for (const auto& [flag, way] : {std::pair{"--overwrite", Way::Overwrite},
                                  {"--markers", Way::Markers},
                                  {"--mergetool", Way::MergeTool}}) {
    if (!arguments.has(flag)) continue;
    if (chosen != Way::Leave) {
      throw Error("a conflict is resolved in one way",
                  {{"keep one of", "--overwrite, --markers, --mergetool"}});
    }
    chosen = way;
  }
  return chosen;
}

char ask_for_letter(const std::string& question,
                    const std::vector<workspace::PatchDialogue::Choice>& choices) {
  std::string letters;
  std::string help;
  for (const auto& [letter, meaning] : choices) {
    letters += fmt::format("{},", letter);
    help += fmt::format("  {}  {}\n", letter, meaning);
  }
  while (true) {
    const std::optional<std::string> answer =
        ask_for_line(fmt::format("{} [{}?]", question, letters));
    if (!answer) throw Error("no answer came, so nothing was applied");
    for (const auto& choice : choices) {
      if (*answer == std::string(1, choice.letter)) return choice.letter;
    }
    write_all(STDERR_FILENO, help);
  }
}

}  // namespace

int apply_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral apply [FLAGS] [RUN] [PATH...]",
       .summary = "Bring a reviewed run's changes, or a held file, into the project.",
       .flags = {{"-p,--patch", "", "Ask about each file and hunk, on a terminal"},
                 {"--overwrite", "",
                  "In a conflict take the run's version; undo brings yours back"},
                 {"--markers", "", "In a conflict write both versions, with markers"},
                 {"--mergetool", "", "Give each conflict to git mergetool"},
                 {"--held", "", "Restore every held file, or all of RUN's"},
                 kNeverAsks},
       .max_operands = INT_MAX},
      words);
  const workspace::OnConflict on_conflict = choose_on_conflict(arguments);
  const bool asks = arguments.has("--patch");
  if (asks && !can_ask_user()) {
    throw Error("-p needs a terminal to ask on", {{"name the files", "corral apply PATH..."}});
  }
  ReviewTarget target(arguments.operands);
  const std::vector<workspace::HeldFile> held = choose_held(arguments, target, "restore");
  if (asks && !held.empty()) {
    throw Error("a live run's held file is restored whole", {{"leave out", "-p"}});
  }
  std::ranges::for_each(held, workspace::refuse_unseen_version);
  if (workspace::restore_held(held, target.locations, !arguments.has("--held")) > 0)
    return kExitRefused;
  if (!held.empty() && target.paths.empty()) return 0;
  refuse_unnamed_held(target, "apply");
  const workspace::PatchDialogue dialogue{
      {true, is_colour_welcome()},
      [](std::string_view text) { write_all(STDERR_FILENO, text); },
      ask_for_letter};
  return workspace::apply_review(target.locations, target.require_review("apply"),
                                 target.in_project(), on_conflict, asks ? &dialogue : nullptr);
}

int discard_main(const Words& words) {
  const Arguments arguments =
      parse_arguments({.synopsis = "corral discard [RUN] [PATH...]",
                       .summary = "Drop a reviewed run's changes, or a held file.",
                       .flags = {{"--held", "", "Drop every held file, or all of RUN's"},
                                 {"--yes", "", "Changes nothing: it never asks"}},
                       .max_operands = INT_MAX},
                      words);
  ReviewTarget target(arguments.operands);
  const bool is_whole_run =
      !target.named_run.empty() && !target.named_review && arguments.operands.size() == 1;
  const std::vector<workspace::HeldFile> held =
      is_whole_run ? target.held() : choose_held(arguments, target, "discard");
  for (const workspace::HeldFile& file : held) {
    workspace::discard_held(file);
    report("discarded the held " + file.path);
  }
  if (!held.empty() && target.paths.empty()) return 0;
  refuse_unnamed_held(target, "discard");
  return workspace::discard_review(target.locations, target.require_review("discard"),
                                   target.in_project());
}

int undo_main(const Words& words) {
  const Arguments arguments =
      parse_arguments({.synopsis = "corral undo [RUN] [PATH...]",
                       .summary = "Put back what was there before the last apply.",
                       .flags = {{"--yes", "", "Changes nothing: it never asks"}},
                       .max_operands = INT_MAX},
                      words);
  const ReviewTarget target(arguments.operands);
  return workspace::undo_apply(target.locations, target.named_run, target.in_project());
}

}  // namespace corral::cli
