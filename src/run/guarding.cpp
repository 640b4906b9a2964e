#include "run/guarding.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "base/text.h"
#include "git/vetting.h"
#include "host/find_places.h"
#include "run/held_report.h"
#include "workspace/guard/watcher.h"

namespace corral {
namespace {

constexpr std::size_t kMostToldAtOnce = 10;
constexpr std::size_t kMostRemotesShown = 20;

}  // namespace

// Left to the next command, the sweep would also hold what the user does to mend the failure.
Guarding::~Guarding() {
  try {
    if (guard_) report_held(guard_->finish(false), plan_.places, "these files are held");
  } catch (const std::exception&) {
    return;  // it is still owed
  }
}

LaunchSpec Guarding::prepare(LaunchSpec spec, CommandStreams& streams) {
  const GuardSpec& guard = plan_.workspace.guard;
  if (guard.roots.empty() || is_dropped("sweep")) return spec;
  guard_.emplace(guard_under_covers(guard, spec), plan_.places, record_.stored());
  if (plan_.platform == Platform::Linux) streams.guard = guard_->open_link();
  return with_guard_mounts(std::move(spec), guard, guard_->shared_folder(), guard_->links_folder());
}

void Guarding::start(EventLoop& loop, std::function<void()> end_the_command) {
  if (!guard_) return;
  flags_.emplace(plan_.places);
  const auto overwhelmed = [this, end = std::move(end_the_command)] {
    was_overwhelmed_ = true;
    end();
  };
  const std::vector<std::string> read_only = guard_->start(
      {.held = [this, &loop](const HeldFile& file) { loop.post([this, file] { tell(file); }); },
       .overwhelmed = [&loop, overwhelmed] { loop.post(overwhelmed); }});
  for (const std::string& path : read_only) {
    report(Error(path_to_type(path, plan_.places) +
                     " is read-only, as it is too large or too odd for a private copy",
                 {{"to let the command change it",
                   "--rw " + shell_quote(path_to_type(path, plan_.places))}}));
  }
}

void Guarding::note_pause() {
  if (guard_) guard_->note_pause();
}

void Guarding::record(const HeldFile& file) {
  if (!recorded_.insert(file.path).second) return;
  record_.add({.kind = Event::Kind::Guard,
               .allowed = false,
               .path = file.path,
               .reason = "held: " + file.reason});
}

// The user may have written it, and would otherwise find their edit gone with no word.
void Guarding::tell(const HeldFile& file) {
  record(file);
  if (++told_ > kMostToldAtOnce) return;
  const std::string path = shell_quote(path_to_type(file.path, plan_.places));
  const Error notice(
      fmt::format("run {} may have written {}, so it is held ({})", file.run, path, file.reason),
      {{told_ == kMostToldAtOnce ? "to see it and any more" : "to see it", "corral diff"},
       {"if it is yours, before you commit", "corral apply " + path}});
  notices_.say(notice);
  write_to_terminal(plan_.run.invocation.terminal, render(notice));
}

void Guarding::sweep(bool quiet, const std::function<void()>& has_written) {
  if (!guard_) return;
  result_ = guard_->finish(!quiet, has_written);
  guard_.reset();
  for (const HeldFile& file : result_.held) record(file);
}

// A remote runs nothing, but it is where the user's next push goes.
void Guarding::report_remotes() const {
  std::size_t shown = 0;
  for (const auto& [path, settings] : result_.saved_settings) {
    for (const GitSetting& setting : settings) {
      if (!steers_a_push(setting)) continue;
      if (++shown > kMostRemotesShown) return report("and more: git config --local --list");
      report(
          fmt::format("the run set git's {} to {}", setting.name(), setting.value.substr(0, 200)));
    }
  }
}

void Guarding::conclude(bool quiet) {
  if (!flags_) return;
  Places places = plan_.places;
  if (result_.project != places.project) {
    report("the project was renamed during the run, and is now " + result_.project);
    FolderMove{places.project, result_.project}.apply(places.current);
    places = with_project(places, result_.project);
  } else if (!quiet) {
    write_all(STDERR_FILENO, flags_->describe(result_.changed));
  }
  if (!quiet) report_remotes();
  if (!quiet && !result_.removed.empty()) {
    const std::size_t others = result_.removed.size() - 1;
    report(fmt::format("the run removed {}{}", path_to_type(result_.removed.front(), places),
                       others > 0 ? " and " + count_of(others, "other guarded file") : ""));
  }
  for (const std::string& path : result_.removed_repositories) {
    report(
        fmt::format("the run removed {}, with its settings and hooks", path_to_type(path, places)));
  }
  if (was_overwhelmed_) {
    report(fmt::format("the run was ended: it planted more than {} guarded files",
                       GuardWatcher::kMaxHeldOnSight));
  }
  report_held(result_, places, "these files are held");
  const Invocation& invocation = plan_.run.invocation;
  if (!invocation.answers_yes && !invocation.is_detached && !result_.held.empty())
    offer_to_keep(result_.held, places);
}

void finish_owed_sweeps() {
  Places places;
  try {
    places = find_places();
  } catch (const Error&) {
    return;  // a command that needs them says so itself
  }
  for (const LateSweep& late : sweep_after_killed_runs(places)) {
    report_held(late.result, places,
                "run " + late.run + " was cut short, and these files are now held");
  }
}

}  // namespace corral
