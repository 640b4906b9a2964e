#include "workspace/review/snapshot/snapshot.h"

#include <fmt/format.h>

#include <climits>

#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "run/control/sandbox_link.h"

namespace corral::cli {
namespace {

void print_snapshots(const host::Locations& locations, bool as_json) {
  using Clock = std::chrono::system_clock;
  for (const workspace::Snapshot& snapshot : workspace::list_snapshots(locations)) {
    const std::string time = record::timestamp(Clock::time_point(
        std::chrono::duration_cast<Clock::duration>(std::chrono::nanoseconds(snapshot.taken))));
    const std::string& project = snapshot.review.project().path;
    const Json line = Json::object({{"version", 1},
                                    {"snapshot", snapshot.id()},
                                    {"time", time},
                                    {"project", project},
                                    {"run", snapshot.review.runs.back()}});
    print_output(as_json ? line.compact() + "\n"
                         : fmt::format("{}  {:.19}Z  {}  {}\n", snapshot.id(), time,
                                       snapshot.review.title(),
                                       printable(abbreviate(project, locations.home))));
  }
}

// Its record may have been pruned, or be another project's.
workspace::Review review_to_snapshot(const host::Locations& locations, const std::string& word) {
  if (auto own = workspace::find_review(locations.project_state, word)) return std::move(*own);
  const record::StoredRun run =
      word.empty() ? record::find_live_run(locations, word) : record::find_run(locations, word);
  if (auto review = workspace::find_review(run.project_state, run.id())) return std::move(*review);
  throw Error(fmt::format("run {} has no staged files to take a snapshot of", run.id()),
              {{"start one that has", "corral create --review"}});
}

std::string snapshot_of(const host::Locations& locations, const workspace::Review& review) {
  if (!review.is_in_use()) {
    const Fd lock = review.lock();
    return workspace::take_snapshot(locations, review);
  }
  const auto link = run::SandboxLink::connect(record::find_live_run(locations, review.runs.back()));
  const auto pause = [&] {
    link.order(run::LinkOrder::Pause);
    Channel::Message answer;
    const Channel::Status status = link.supervisor.receive(answer);
    if (status == Channel::Status::Failed) throw_if_shortage("hear from run", link.run.id());
    if (status != Channel::Status::Done)
      throw Error("run " + link.run.id() + " has ended, or does not answer");
  };
  pause();
  // Were the run discarded meanwhile, files would be missing.
  return workspace::take_snapshot(locations, review, pause);
}

}  // namespace

int snapshot_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral snapshot [RUN]\n       corral snapshot --list\n"
                   "       corral snapshot --remove SNAPSHOT...",
       .summary = "Keep a reviewed sandbox's files as they are now, for corral create --from.",
       .flags = {{"--list", "", "List the snapshots of every project"},
                 {"--json", "", "List them as JSON Lines"},
                 {"--remove", "", "Remove these; their forks keep working"}},
       .max_operands = INT_MAX},
      words);
  const host::Locations locations = host::find_locations();
  const Words& operands = arguments.operands;
  const bool lists = arguments.has("--list");
  const bool removes = arguments.has("--remove");
  if (lists && !removes && operands.empty()) {
    print_snapshots(locations, arguments.has("--json"));
  } else if (removes && arguments.flags.size() == 1 && !operands.empty()) {
    for (const std::string& id : operands) workspace::remove_snapshot(locations, id);
  } else if (arguments.flags.empty() && operands.size() <= 1) {
    const std::string word = operands.empty() ? "" : operands.front();
    print_output(snapshot_of(locations, review_to_snapshot(locations, word)) + "\n");
  } else {
    throw Error("name one run, or list or remove snapshots",
                {{"see how", "corral snapshot --help"}});
  }
  return 0;
}

}  // namespace corral::cli
