// corral apply, discard and undo.

#include "workspace/apply/apply.h"

#include <algorithm>
#include <climits>

#include "base/path.h"
#include "base/report.h"
#include "cli/commands.h"
#include "cli/review_target.h"

namespace corral {
namespace {

constexpr FlagSpec kNeverAsks = {"--yes", "", "Changes nothing: a held file must still be named"};

// A path that a live-mode run holds a file at means that file, and not a review's change.
Words take_held_paths(ReviewTarget& target) {
  const std::vector<HeldFile> held = target.held();
  const bool has_review = target.review().has_value();
  Words taken;
  std::erase_if(target.paths, [&](const std::string& path) {
    const auto is_meant = [&](const HeldFile& file) {
      return file.path == path ||
             (!has_review && path != target.places.project && is_within(file.path, path));
    };
    if (std::ranges::none_of(held, is_meant)) return false;
    taken.push_back(path);
    return true;
  });
  return taken;
}

void refuse_unnamed_held(const ReviewTarget& target, const std::string& verb) {
  const std::vector<HeldFile> held = target.held();
  if (target.review() || held.empty()) return;
  throw Error("there are only held files, and each must be named",
              {{"to see them", "corral diff"}, {"then", "corral " + verb + " PATH"}});
}

}  // namespace

int apply_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral apply [FLAGS] [RUN] [PATH...]",
       .summary = "Bring a reviewed run's changes, or a held file, into the project.",
       .flags = {{"--overwrite", "",
                  "In a conflict take the run's version; undo brings yours back"},
                 kNeverAsks},
       .max_operands = INT_MAX},
      words);
  ReviewTarget target(arguments.operands);
  const Words held = take_held_paths(target);
  for (const std::string& path : held)
    restore_held_under(target.places.project_state, target.named_run, path);
  if (!held.empty() && target.paths.empty()) return 0;
  refuse_unnamed_held(target, "apply");
  return apply_review(target.places, target.require_review("apply"), target.in_project(),
                      arguments.has("--overwrite"));
}

int discard_main(const Words& words) {
  const Arguments arguments =
      parse_arguments({.synopsis = "corral discard [RUN] [PATH...]",
                       .summary = "Drop a reviewed run's changes, or a held file.",
                       .flags = {{"--yes", "", "Changes nothing: it never asks"}},
                       .max_operands = INT_MAX},
                      words);
  ReviewTarget target(arguments.operands);
  ReviewTarget of_held = target;
  of_held.paths = take_held_paths(target);
  const bool is_whole_run =
      !target.named_run.empty() && !target.named_review && arguments.operands.size() == 1;
  const std::vector<HeldFile> held =
      is_whole_run || !of_held.paths.empty() ? of_held.held() : std::vector<HeldFile>();
  for (const HeldFile& file : held) {
    discard_held(file);
    report("discarded the held " + file.path);
  }
  if (!held.empty() && target.paths.empty()) return 0;
  refuse_unnamed_held(target, "discard");
  return discard_review(target.places, target.require_review("discard"), target.in_project());
}

int undo_main(const Words& words) {
  const Arguments arguments =
      parse_arguments({.synopsis = "corral undo [RUN] [PATH...]",
                       .summary = "Put back what was there before the last apply.",
                       .flags = {{"--yes", "", "Changes nothing: it never asks"}},
                       .max_operands = INT_MAX},
                      words);
  const ReviewTarget target(arguments.operands);
  return undo_apply(target.places, target.named_run, target.in_project());
}

}  // namespace corral
