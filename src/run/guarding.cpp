#include "run/guarding.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/test_switches.h"
#include "base/text.h"
#include "git/config.h"
#include "git/vetting.h"
#include "host/find_locations.h"
#include "run/held_report.h"
#include "workspace/guard/watcher.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostToldAtOnce = 10;
constexpr std::size_t kMostRemotesShown = 20;

}  // namespace

// Left to the next command, the sweep would also hold what the user does to mend the failure.
Guarding::~Guarding() {
  try {
    if (guard_) report_held(guard_->finish(false), plan_.locations, "these files are held");
  } catch (const std::exception&) {
    return;  // it is still owed
  }
}

plan::LaunchSpec Guarding::prepare(plan::LaunchSpec spec, sandbox::CommandStreams& streams) {
  const plan::GuardSpec& guard = plan_.workspace.guard;
  if (guard.roots.empty() || is_dropped("sweep")) return spec;
  guard_.emplace(plan::guard_under_covers(guard, spec), plan_.locations, record_.stored());
  if (plan_.platform == host::Platform::Linux) streams.guard = guard_->open_link();
  return plan::with_guard_mounts(std::move(spec), guard, guard_->shared_folder(),
                                 guard_->links_folder());
}

std::vector<std::string> Guarding::start_guard() {
  flags_.emplace(plan_.locations, plan_.workspace.scan.mode.value == policy::ScanMode::Mask);
  const auto overwhelmed = [this] {
    was_overwhelmed_ = true;
    end_the_command_();
  };
  return guard_->start(
      {.held =
           [this](const workspace::HeldFile& file) { loop_->post([this, file] { tell(file); }); },
       .overwhelmed = [this, overwhelmed] { loop_->post(overwhelmed); }});
}

std::vector<std::string> Guarding::add_roots(const plan::GuardSpec& more,
                                             const std::function<void()>& show) {
  if (more.roots.empty() || is_dropped("sweep")) {
    show();
    return {};
  }
  if (guard_) return guard_->add_roots(more, show);
  guard_.emplace(more, plan_.locations, record_.stored());
  try {
    std::vector<std::string> read_only = start_guard();
    show();
    return read_only;
  } catch (const Error&) {
    guard_->finish(false);
    guard_.reset();
    flags_.reset();
    throw;
  }
}

void Guarding::start(EventLoop& loop, std::function<void()> end_the_command) {
  loop_ = &loop;
  end_the_command_ = std::move(end_the_command);
  if (!guard_) return;
  for (const std::string& path : start_guard()) {
    report(Error(path_to_type(path, plan_.locations) +
                     " is read-only, as it is too large or too odd for a private copy",
                 {{"to let the command change it",
                   "--rw " + shell_quote(path_to_type(path, plan_.locations))}}));
  }
}

void Guarding::note_pause() {
  if (guard_) guard_->note_pause();
}

void Guarding::record(const workspace::HeldFile& file) {
  if (!recorded_.insert(file.path).second) return;
  record_.add({.kind = record::Event::Kind::Guard,
               .allowed = false,
               .path = file.path,
               .reason = "held: " + file.reason});
}

// The user may have written it, and would otherwise find their edit gone with no word.
void Guarding::tell(const workspace::HeldFile& file) {
  record(file);
  if (++told_ > kMostToldAtOnce) return;
  told_of_[file.path] = file.taken;
  const std::string path = shell_quote(path_to_type(file.path, plan_.locations));
  const bool is_link = read_link(file.path).has_value() && !file.reason.ends_with("link");
  const Error notice(
      fmt::format(
          "run {} may have written {}, so it is held ({}){}", file.run, path, file.reason,
          is_link ? "; until the run ends it is a link, which tar and some formatters do not follow"
                  : ""),
      {{told_ == kMostToldAtOnce ? "to see it and any more" : "to see it", "corral diff"},
       {"if it is yours, before you commit or stash", "corral apply " + path}});
  notices_.say(notice);
  write_to_terminal(plan_.run.invocation.terminal, render(notice));
}

void Guarding::sweep(bool quiet, const std::function<void()>& has_written) {
  if (!guard_) return;
  result_ = guard_->finish(!quiet, has_written);
  guard_.reset();
  for (const workspace::HeldFile& file : result_.held) record(file);
}

// A remote runs nothing, but it is where the user's next push goes.
void Guarding::report_remotes() const {
  std::size_t shown = 0;
  for (const auto& [path, settings] : result_.saved_settings) {
    for (const git::GitSetting& setting : settings) {
      if (!git::steers_a_push(setting)) continue;
      if (++shown > kMostRemotesShown) return report("and more: git config --local --list");
      report(
          fmt::format("the run set git's {} to {}", setting.name(), setting.value.substr(0, 200)));
    }
  }
}

void Guarding::report_released(const host::Locations& locations) const {
  for (const auto& [path, taken] : told_of_) {
    if (std::ranges::count(result_.held, path, &workspace::HeldFile::path) > 0 ||
        !is_within(path, result_.project)) {
      continue;
    }
    std::vector<Fix> fixes;
    if (!taken.empty() &&
        read_file(taken, git::kMaxGitFileBytes) != read_file(path, git::kMaxGitFileBytes))
      fixes.push_back({"if the change was yours, find it in", shell_quote(taken)});
    report(Error(path_to_type(path, locations) + " is no longer held", std::move(fixes)));
  }
}

void Guarding::conclude(bool quiet) {
  if (!flags_) return;
  host::Locations locations = plan_.locations;
  if (result_.project != locations.project) {
    report("the project was renamed during the run, and is now " + result_.project);
    workspace::FolderMove{locations.project, result_.project}.apply(locations.current);
    locations = host::with_project(locations, result_.project);
  } else if (!quiet) {
    write_all(STDERR_FILENO, flags_->describe(result_.changed));
  }
  if (!quiet) report_remotes();
  if (!quiet && !result_.removed.empty()) {
    const std::size_t others = result_.removed.size() - 1;
    report(fmt::format("the run removed {}{}", path_to_type(result_.removed.front(), locations),
                       others > 0 ? " and " + count_of(others, "other guarded file") : ""));
  }
  for (const std::string& path : result_.removed_repositories) {
    report(fmt::format("the run removed {}, with its settings and hooks",
                       path_to_type(path, locations)));
  }
  for (const std::string& path : result_.exposed) {
    const std::string shown = shell_quote(path_to_type(path, locations));
    report(
        Error(shown + " was replaced from outside while the command worked, and is kept as yours",
              {{"as the command could write it for a moment, check it", "cat " + shown}}));
  }
  if (was_overwhelmed_) {
    report(fmt::format("the run was ended: it planted more than {} guarded files",
                       workspace::GuardWatcher::kMaxHeldOnSight));
  }
  report_released(locations);
  report_held(result_, locations, "these files are held");
  const plan::Invocation& invocation = plan_.run.invocation;
  if (!invocation.answers_yes && !invocation.is_detached && !result_.held.empty())
    offer_to_keep(result_.held, locations);
}

void finish_owed_sweeps() {
  host::Locations locations;
  try {
    locations = host::find_locations();
  } catch (const Error&) {
    return;  // a command that needs them says so itself
  }
  for (const workspace::LateSweep& late : workspace::sweep_after_killed_runs(locations)) {
    report_held(late.result, locations,
                "run " + late.run + " was cut short, and these files are now held");
  }
}

}  // namespace corral::run
