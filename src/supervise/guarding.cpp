#include "supervise/guarding.h"

#include <fmt/core.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/layers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/config.h"
#include "host/find_places.h"
#include "workspace/guard/lookout.h"

namespace corral {
namespace {

constexpr std::size_t kMostHeldShown = 20;
constexpr std::size_t kMostObjections = 10;
constexpr std::size_t kPreviewBytes = 2000;

// As the user would type it where corral was started.
std::string path_to_type(const std::string& path, const Places& places) {
  if (!is_within(path, places.current)) return path;
  const std::string relative(relative_to(path, places.current));
  return relative.starts_with('-') ? "./" + relative : relative;
}

void report_sweep(const SweepResult& result, const Places& places, const std::string& heading) {
  for (const std::string& problem : result.problems) {
    report(Error(problem, {{"before you use it", "look there for guarded files yourself"}}));
  }
  if (result.held.empty()) return;
  std::string text = "corral: " + heading + ", as the host would run or obey them:\n";
  std::set<std::string> rows;
  for (const HeldFile& file : result.held) {
    std::string row = printable(shell_quote(path_to_type(file.path, places)) + "  (" + file.reason);
    if (file.left && file.settings.empty()) row += "; the earlier one is back";
    if (!is_within(file.stored, file.project_state)) row += "; renamed " + printable(file.stored);
    if (rows.insert(row).second && rows.size() <= kMostHeldShown) text += "  " + row + ")\n";
  }
  if (rows.size() > kMostHeldShown) {
    text += fmt::format("  and {} more: corral diff\n", rows.size() - kMostHeldShown);
  }
  text += fmt::format("  to restore one:  corral apply {} PATH\n", result.held.front().run);
  write_all(STDERR_FILENO, text);
}

void preview_held(const HeldFile& file) {
  const auto body = read_held(file);
  std::string text = "  it is not a regular file, or is too large to show\n";
  if (body) {
    const std::string& bytes = file.settings.empty() ? body->bytes : file.settings;
    text = S_ISLNK(body->mode) ? "  a link to:\n" : "";
    for (const auto line : split(std::string_view(bytes).substr(0, kPreviewBytes), '\n')) {
      text += "  | " + printable(line) + "\n";
    }
    if (bytes.size() > kPreviewBytes) text += "  and more, in " + printable(file.stored) + "\n";
  }
  write_all(STDERR_FILENO, text);
}

// Typing from before the question is dropped: the command could have had the terminal do it.
std::string ask_about_held(const HeldFile& file, const Places& places) {
  tcflush(STDIN_FILENO, TCIFLUSH);
  write_all(STDERR_FILENO,
            fmt::format("corral: {} ({}): keep, hold, show, or hold all? [k/H/s/a] ",
                        printable(path_to_type(file.path, places)), printable(file.reason)));
  std::array<char, 256> line{};
  const ssize_t count = read(STDIN_FILENO, line.data(), line.size());
  if (count > 0) return lowercase(trim({line.data(), static_cast<std::size_t>(count)}));
  write_all(STDERR_FILENO, "\n");
  return "a";
}

// The files are held already, so the host is safe while it waits, and after Ctrl-C.
void offer_to_keep(const std::vector<HeldFile>& held, const Places& places) {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&ending, number);
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  for (const HeldFile& file : held) {
    std::string answer = ask_about_held(file, places);
    for (; answer == "s" || answer == "show"; answer = ask_about_held(file, places)) {
      preview_held(file);
    }
    if (answer == "a" || answer == "all") return;
    try {
      if (answer == "k" || answer == "keep") restore_held(file);
    } catch (const Error& error) {
      report(error);
    }
  }
}

bool owns_the_terminal() {
  return isatty(STDERR_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

}  // namespace

// Left to the next command, the sweep would also hold what the user does to mend the failure.
Guarding::~Guarding() {
  try {
    if (guard_) report_sweep(guard_->finish(""), plan_.places, "these files are held");
  } catch (const std::exception&) {
    return;  // it is still owed
  }
}

void Guarding::start(EventLoop& loop, std::function<void()> end_the_command) {
  if (plan_.guard.roots.empty() || is_dropped("sweep")) return;
  flags_.emplace(plan_.places);
  guard_.emplace(plan_.guard, plan_.places.state, record_.stored(), loop,
                 [this, end = std::move(end_the_command)] {
                   was_overwhelmed_ = true;
                   end();
                 });
}

void Guarding::note(const SavedConfig& change) {
  if (change.objection.empty()) {
    saved_.try_emplace(change.path, change).first->second.after = change.after;
    return;
  }
  record_.add({.kind = Event::Kind::Guard,
               .allowed = false,
               .path = change.path,
               .reason = change.objection});
  if (objections_.size() == kMostObjections) return;
  objections_.insert(path_to_type(change.path, plan_.places) +
                     " was not saved: " + change.objection);
}

void Guarding::sweep(bool quiet) {
  if (!guard_) return;
  result_ = guard_->finish(quiet ? "" : plan_.places.project);
  guard_.reset();
  for (const HeldFile& file : result_.held) {
    record_.add({.kind = Event::Kind::Guard,
                 .allowed = false,
                 .path = file.path,
                 .reason = "held: " + file.reason});
  }
}

// A remote runs nothing, but it is where the user's next push goes.
void Guarding::report_configs(bool quiet) const {
  for (const std::string& objection : objections_) {
    report(
        Error(objection, {{"if you want that", "run the same git command outside the sandbox"}}));
  }
  if (quiet) return;
  std::size_t shown = 0;
  for (const auto& [path, change] : saved_) {
    const std::vector<GitSetting> before = parse_git_config(change.before);
    for (const GitSetting& setting : parse_git_config(change.after)) {
      const bool is_address = setting.key.ends_with("url") ||
                              ((setting.key.ends_with("remote") || setting.key == "pushdefault") &&
                               setting.value.find_first_of(":/") != std::string::npos);
      const bool widens_a_push =
          setting.section == "remote" && (setting.key == "mirror" || setting.key == "push");
      if (!(is_address || widens_a_push) || std::ranges::count(before, setting) > 0) continue;
      if (++shown > kMostHeldShown) return report("and more: git config --local --list");
      report(
          fmt::format("the run set git's {} to {}", setting.name(), setting.value.substr(0, 200)));
    }
  }
}

void Guarding::conclude(bool quiet) {
  if (flags_ && !quiet) write_all(STDERR_FILENO, flags_->describe(result_.changed));
  report_configs(quiet);
  if (was_overwhelmed_) {
    report(fmt::format("the run was ended: it planted more than {} files that redirect git",
                       Lookout::kMaxHeldOnSight));
  }
  report_sweep(result_, plan_.places, "these files are held");
  if (plan_.guard.asks && !result_.held.empty() && owns_the_terminal()) {
    offer_to_keep(result_.held, plan_.places);
  }
}

void finish_owed_sweeps() {
  Places places;
  try {
    places = find_places();
  } catch (const Error&) {
    return;  // a command that needs them says so itself
  }
  for (const LateSweep& late : sweep_after_killed_runs(places.state)) {
    report_sweep(late.result, places,
                 "run " + late.run + " was cut short, and these files are now held");
  }
}

}  // namespace corral
