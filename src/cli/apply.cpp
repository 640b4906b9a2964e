// corral apply, discard and undo.

#include "workspace/review/apply/apply.h"

#include <algorithm>
#include <climits>
#include <set>

#include "base/path.h"
#include "base/report.h"
#include "cli/commands.h"
#include "cli/review_target.h"
#include "workspace/guard/held_diff.h"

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

}  // namespace

int apply_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral apply [FLAGS] [RUN] [PATH...]",
       .summary = "Bring a reviewed run's changes, or a held file, into the project.",
       .flags = {{"--overwrite", "",
                  "In a conflict take the run's version; undo brings yours back"},
                 {"--held", "", "Restore every held file, or all of RUN's"},
                 kNeverAsks},
       .max_operands = INT_MAX},
      words);
  ReviewTarget target(arguments.operands);
  const std::vector<workspace::HeldFile> held = choose_held(arguments, target, "restore");
  std::ranges::for_each(held, workspace::refuse_unseen_version);
  if (workspace::restore_held(held) > 0) return kExitRefused;
  if (!held.empty() && target.paths.empty()) return 0;
  refuse_unnamed_held(target, "apply");
  return workspace::apply_review(target.locations, target.require_review("apply"),
                                 target.in_project(), arguments.has("--overwrite"));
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
