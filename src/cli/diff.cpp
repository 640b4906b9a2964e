#include "workspace/review/report/diff.h"
#include "workspace/guard/held_diff.h"
#include "workspace/review/stage/resume.h"

#include <fmt/format.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/children.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "cli/review_target.h"
#include "record/format.h"

namespace corral::cli {
namespace {

workspace::DiffStyle choose_diff_style(const Arguments& arguments) {
  const std::string when = arguments.value("--color").value_or("auto");
  if (when != "auto" && when != "always" && when != "never") {
    throw Error(fmt::format("--color: \"{}\" is not always, never or auto", when));
  }
  const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  return {is_terminal, when == "always" || (when == "auto" && is_terminal && is_colour_welcome())};
}

// From the root folder, so that a PATH with "." in it finds nothing of the project's.
void print_paged(std::string_view text) {
  const char* chosen = std::getenv("PAGER");
  const std::string pager = chosen != nullptr ? chosen : "less";
  if (pager.empty()) return print_output(text);
  Pipe pipe = make_pipe();
  const pid_t child = check(fork(), "start the pager");
  if (child == 0) {
    setenv("LESS", "FRX", 0);
    const std::string script =
        chosen != nullptr ? pager : "command -v less >/dev/null && exec less; exec cat";
    if (chdir("/") == 0 && dup2(pipe.reader.get(), STDIN_FILENO) == 0) {
      execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
    }
    _exit(kExitNotFound);
  }
  for (const int number : {SIGPIPE, SIGINT}) std::signal(number, SIG_IGN);
  pipe.reader.reset();
  write_all(pipe.writer.get(), text);
  pipe.writer.reset();
  if (shell_status(wait_for_child(child)) == kExitNotFound) print_output(text);
}

int list_pending(const host::Locations& locations, bool as_json) {
  Json all = Json::array();
  std::string text;
  for (const workspace::Review& review : pending_reviews(locations.project_state)) {
    using Clock = std::chrono::system_clock;
    const std::string time = record::timestamp(Clock::time_point(
        std::chrono::duration_cast<Clock::duration>(std::chrono::nanoseconds(review.started))));
    const bool is_live = review.is_in_use();
    all.push(Json::object({{"review", review.id()},
                           {"name", review.name.empty() ? Json() : Json(review.name)},
                           {"started", time},
                           {"live", is_live}}));
    text += fmt::format("{}  {:.19}Z  {}  {}", review.id(), time, is_live ? "running" : "pending",
                        review.name);
    text = std::string(trim(text)) + "\n";
  }
  for (const workspace::Review& review : workspace::list_sound_reviews(locations.project_state)) {
    if (review.is_home_only && workspace::keeps_conversation(review))
      text += review.id() + "  only a conversation\n";
  }
  print_output(as_json ? Json::object({{"version", 1}, {"reviews", all}}).indented() + "\n" : text);
  return 0;
}

std::string held_notes(const ReviewTarget& target) {
  std::string text;
  for (const workspace::HeldFile& file : target.held()) {
    const std::string_view path = is_within(file.path, target.locations.project)
                                      ? relative_to(file.path, target.locations.project)
                                      : file.path;
    text += printable(fmt::format("# held: {} ({}), from run {}, at {}", path, file.reason,
                                  file.run, file.stored)) +
            "\n";
  }
  return text;
}

Json held_json(const ReviewTarget& target) {
  Json all = Json::array();
  for (const workspace::HeldFile& file : target.held()) {
    all.push(Json::object({{"path", file.path},
                           {"reason", file.reason},
                           {"run", file.run},
                           {"stored", file.stored}}));
  }
  return all;
}

std::string describe_review(const ReviewTarget& target, const workspace::Review& review,
                            const Arguments& arguments, workspace::DiffStyle style) {
  workspace::PendingChanges pending(target.locations, review);
  const workspace::NamedPaths named = target.in_project();
  if (target.held().empty()) pending.require(named);
  const workspace::DiffView view(pending, named);
  if (arguments.has("--json"))
    return workspace::diff_as_json(view).set("held", held_json(target)).indented() + "\n";
  const std::size_t others = pending_reviews(target.locations.project_state).size();
  if (target.named_run.empty() && others > 1) {
    report(fmt::format("this is the latest of {} pending reviews: corral diff --list", others));
  }
  if (arguments.has("--stat")) return held_notes(target) + workspace::diff_as_stat(view, style);
  // As comments, so that `git apply` restores no held file along with the review.
  std::string held = held_notes(target);
  const std::string of_held = workspace::diff_of_held(target.locations, target.held());
  for (const std::string_view line : split(of_held, '\n'))
    held.append("# ").append(line).append("\n");
  return held + (arguments.has("--commits") ? workspace::diff_of_commits(view, style)
                                            : workspace::diff_as_patch(view, style));
}

}  // namespace

int diff_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral diff [FLAGS] [RUN] [PATH...]",
       .summary = "Show what applying a reviewed run would change, and the files that are held.",
       .flags = {{"--stat", "", "A line for each file"},
                 {"--json", "", "Report as JSON"},
                 {"--commits", "", "Show each new commit with its patch"},
                 {"--list", "", "List the project's pending reviews"},
                 {"--color", "WHEN", "always, never, or auto: on a terminal"},
                 {"--no-pager", "", "Do not start $PAGER"}},
       .max_operands = INT_MAX},
      words);
  const workspace::DiffStyle style = choose_diff_style(arguments);
  const ReviewTarget target(arguments.operands);
  if (arguments.has("--list")) return list_pending(target.locations, arguments.has("--json"));
  std::string text;
  const std::optional<workspace::Review> review = target.review();
  if (review || (target.held().empty() && !arguments.operands.empty())) {
    text =
        describe_review(target, review ? *review : target.require_review("show"), arguments, style);
  } else if (arguments.has("--json")) {
    text = Json::object({{"version", 1},
                         {"review", Json()},
                         {"files", Json::array()},
                         {"held", held_json(target)}})
               .indented() +
           "\n";
  } else {
    text = held_notes(target);
    if (!arguments.has("--stat")) text += workspace::diff_of_held(target.locations, target.held());
    if (text.empty()) report("nothing is pending in " + target.locations.project);
    if (text.empty()) mention_stranded_review(target.locations);
  }
  const bool is_paged = style.is_terminal && !text.empty() && !arguments.has("--no-pager") &&
                        !arguments.has("--json");
  is_paged ? print_paged(text) : print_output(text);
  return 0;
}

}  // namespace corral::cli
