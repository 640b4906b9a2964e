#include "run/held_report.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <set>
#include <tuple>

#include "base/path.h"
#include "base/report.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "workspace/file_system.h"
#include "workspace/guard/held_diff.h"
#include "workspace/guard/restore.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostHeldShown = 20;
constexpr std::size_t kLinesInAPreview = 30;

std::string first_lines(const std::string& text) {
  std::size_t end = 0;
  for (std::size_t lines = 0; lines < kLinesInAPreview && end < text.size(); ++lines)
    end = text.find('\n', end) + 1;
  constexpr std::size_t kMostBytes = 4000;
  end = std::min(end, kMostBytes);
  return end >= text.size() ? text : text.substr(0, end) + "\n(there is more: s shows all of it)\n";
}

// Typing from before the question is dropped: the command could have had the terminal do it.
std::string ask_about_held(const workspace::HeldFile& file, const host::Locations& locations) {
  tcflush(STDIN_FILENO, TCIFLUSH);
  write_all(STDERR_FILENO,
            fmt::format("corral: {} ({}): keep, hold, show, or hold all? [k/H/s/a] ",
                        printable(path_to_type(file.path, locations)), printable(file.reason)));
  std::array<char, 256> line{};
  const ssize_t count = read(STDIN_FILENO, line.data(), line.size());
  if (count > 0) return lowercase(trim({line.data(), static_cast<std::size_t>(count)}));
  write_all(STDERR_FILENO, "\n");
  return "a";
}

// A terminal's device is made anew for each window.
std::string terminal_identity(int terminal, const std::string& path) {
  struct stat status {};
  if (fstat(terminal, &status) < 0 || !S_ISCHR(status.st_mode)) return "";
  return fmt::format("{} {}", workspace::changed_time(status), path);
}

}  // namespace

std::string path_to_type(const std::string& path, const host::Locations& locations) {
  if (!is_within(path, locations.current)) return path;
  const std::string relative(relative_to(path, locations.current));
  return relative.starts_with('-') ? "./" + relative : relative;
}

void report_held(const workspace::GuardResult& result, const host::Locations& locations,
                 const std::string& heading) {
  for (const std::string& problem : result.problems) {
    report(Error(problem, {{"before you use it", "look there for guarded files yourself"}}));
  }
  if (result.held.empty()) return;
  std::string text = "corral: " + heading + ", as the host would run or obey them:\n";
  std::set<std::string> rows;
  for (const workspace::HeldFile& file : result.held) {
    std::string row =
        printable(shell_quote(path_to_type(file.path, locations)) + "  (" + file.reason);
    if (!file.left.value_or("").empty() && file.settings.empty() && !file.is_removal)
      row += "; the earlier one is back";
    if (!is_within(file.stored, file.project_state)) row += "; renamed " + printable(file.stored);
    if (rows.insert(row).second && rows.size() <= kMostHeldShown) text += "  " + row + ")\n";
  }
  if (rows.size() > kMostHeldShown)
    text += fmt::format("  and {} more\n", rows.size() - kMostHeldShown);
  text += fmt::format(
      "  to see them:     corral diff {0}\n"
      "  to restore one:  corral apply {0} PATH\n"
      "  to restore all:  corral apply {0} --held\n",
      result.held.front().run);
  write_all(STDERR_FILENO, text);
}

// A commit of everything would take back what an earlier run committed of them.
void remind_of_held(const host::Locations& locations) {
  const std::vector<workspace::HeldFile> held = workspace::list_held(locations.project_state);
  if (held.empty()) return;
  const std::size_t others = held.size() - 1;
  report(fmt::format("this run does not see the held change to {}{}: corral diff",
                     shell_quote(path_to_type(held.back().path, locations)),
                     others > 0 ? fmt::format(", nor {} more", others) : ""));
}

void offer_to_keep(const std::vector<workspace::HeldFile>& held, const host::Locations& locations) {
  if (isatty(STDERR_FILENO) == 0 || tcgetpgrp(STDIN_FILENO) != getpgrp()) return;
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&ending, number);
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  for (const workspace::HeldFile& file : held) {
    try {
      const std::string diff = workspace::diff_of_held(locations, {file});
      write_all(STDERR_FILENO, first_lines(diff));
      std::string answer = ask_about_held(file, locations);
      for (; answer == "s" || answer == "show"; answer = ask_about_held(file, locations)) {
        write_all(STDERR_FILENO, diff);
      }
      if (answer == "a" || answer == "all") return;
      if (answer == "k" || answer == "keep") workspace::restore_held({file}, locations, true);
    } catch (const Error& error) {
      report(error);
    }
  }
}

std::string name_own_terminal() {
  const char* path = ttyname(STDERR_FILENO);
  return path == nullptr ? "" : terminal_identity(STDERR_FILENO, path);
}

void write_to_terminal(const std::string& name, const std::string& text) {
  const std::string path = name.substr(name.find(' ') + 1);
  const Fd terminal(
      name.empty() ? -1 : open(path.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (!terminal || terminal_identity(terminal.get(), path) != name) return;
  const std::string lines = with_carriage_returns("\n" + text);
  std::ignore = write(terminal.get(), lines.data(), lines.size());
}

}  // namespace corral::run
