#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <thread>

#include "base/report.h"
#include "cli/commands.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "run/control/socket.h"

namespace corral::cli {
namespace {

using namespace std::chrono_literals;

struct Stopping {
  record::StoredRun run;
  pid_t supervisor = 0;
};

void signal_all(const std::vector<Stopping>& runs, int number) {
  for (const Stopping& one : runs) kill(one.supervisor, number);
}

// Leaves in `runs` those that are still live. A suspended one is continued, to hear the signal.
void await_ends(std::vector<Stopping>& runs, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto pause = 2ms;; pause = std::min(2 * pause, 100ms)) {
    std::erase_if(runs, [](const Stopping& one) { return !one.run.is_live(); });
    if (runs.empty() || std::chrono::steady_clock::now() >= deadline) return;
    signal_all(runs, SIGCONT);
    std::this_thread::sleep_for(pause);
  }
}

std::vector<Stopping> find_runs_to_stop(const Words& ids) {
  const host::Locations locations = host::find_locations();
  std::vector<Stopping> runs;
  for (const std::string& id : ids) {
    const record::StoredRun run = record::find_live_run(locations, id);
    const std::optional<pid_t> supervisor = run::find_supervisor(run);
    if (!supervisor && run.is_live()) {
      throw Error("run " + run.id() + " is starting or ending, or lies outside this container",
                  {{"see the live runs", "corral ps"}});
    }
    if (supervisor) runs.push_back({run, *supervisor});
  }
  return runs;
}

}  // namespace

// The supervisor gives the command five seconds, and when the supervisor dies everything does.
int stop_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral stop [RUN...]",
       .summary = "End live runs: the command gets SIGTERM, and five seconds later all is killed.",
       .max_operands = SIZE_MAX},
      words);
  std::vector<Stopping> runs =
      find_runs_to_stop(arguments.operands.empty() ? Words{""} : arguments.operands);
  const std::vector<Stopping> all = runs;
  for (const Stopping& one : runs) check(kill(one.supervisor, SIGTERM), "stop run", one.run.id());
  await_ends(runs, 1s);
  for (const Stopping& one : runs) report("waiting for run " + one.run.id() + " to end");
  await_ends(runs, 30s);
  signal_all(runs, SIGKILL);
  await_ends(runs, 10s);
  if (!runs.empty()) throw Error("run " + runs.front().run.id() + " is killed, but has not ended");
  for (const Stopping& one : all) report("run " + one.run.id() + " has ended");
  return 0;
}

}  // namespace corral::cli
