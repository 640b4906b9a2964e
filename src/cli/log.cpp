#include <fmt/format.h>

#include <thread>

#include "base/report.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_locations.h"
#include "record/describe.h"
#include "record/reader.h"

namespace corral::cli {
namespace {

constexpr std::chrono::milliseconds kFollowInterval{100};

struct LogOptions {
  bool json = false;
  bool follow = false;
  bool denied = false;
  bool packages = false;

  [[nodiscard]] bool shows_all() const { return !denied && !packages; }
};

Json end_as_json(const record::RunLog& log) {
  if (log.ending) return record::end_line(*log.ending);
  return Json::object({{"type", "end"}, {"outcome", log.outcome()}});
}

void print_start(const record::RunLog& log, const LogOptions& options) {
  if (!options.shows_all()) return;
  if (!options.json) return print_output(record::describe_start(log.start));
  print_output(record::start_line(log.start).compact() + "\n" +
               Json::object({{"type", "policy"}, {"policy", log.policy}}).compact() + "\n");
}

void print_tallies(const record::RunLog& log, const std::set<std::uint64_t>& numbers,
                   const LogOptions& options) {
  std::string text;
  for (const std::uint64_t number : numbers) {
    const record::Tally& tally = log.tallies.at(number);
    if (options.denied && tally.event.allowed) continue;
    if (options.packages && tally.event.kind != record::Event::Kind::Package) continue;
    text +=
        options.json ? record::event_line(tally).compact() + "\n" : record::describe_tally(tally);
  }
  print_output(text);
}

void print_end(const record::RunLog& log, const LogOptions& options) {
  if (!options.shows_all()) return;
  print_output(options.json ? end_as_json(log).compact() + "\n" : record::describe_end(log));
}

void throw_if_damaged(const record::RunLog& log) {
  if (log.damaged_lines == 0) return;
  throw Error(fmt::format("{} (the record is damaged; {} of its lines left out)", log.first_damage,
                          log.damaged_lines),
              {{"list the other runs", "corral log --list"},
               {"remove this project's records", "corral clean"}});
}

void show_run(const record::StoredRun& run, const LogOptions& options) {
  record::RecordReader reader(run);
  const record::RunLog& log = reader.log();
  std::set<std::uint64_t> changed = reader.read_more();
  while (log.live && log.start.time.empty() && log.damaged_lines == 0 && options.follow) {
    std::this_thread::sleep_for(kFollowInterval);  // it has only just been made
    changed = reader.read_more();
  }
  print_start(log, options);
  print_tallies(log, changed, options);
  while (options.follow && log.live && !log.ending) {
    std::this_thread::sleep_for(kFollowInterval);
    print_tallies(log, reader.read_more(), options);
  }
  print_end(log, options);
  throw_if_damaged(log);
}

int show_runs(const host::Locations& locations, const LogOptions& options) {
  int status = 0;
  for (const record::StoredRun& run : record::list_runs(locations.project_state)) {
    std::string row;
    try {
      record::RecordReader reader(run);
      reader.read_more();
      const record::RunLog& log = reader.log();
      row = options.json
                ? record::start_line(log.start).set("end", end_as_json(log)).compact() + "\n"
                : record::describe_briefly(log);
      throw_if_damaged(log);
    } catch (const Error& error) {
      report(error.what());
      status = kExitRefused;
    }
    print_output(row);
  }
  return status;
}

}  // namespace

int log_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral log [FLAGS] [RUN]",
       .summary = "Show what a run did and what was blocked. RUN defaults to the project's latest.",
       .flags = {{"--denied", "", "Show only what was denied"},
                 {"--packages", "", "Show only the packages that were fetched"},
                 {"-f,--follow", "", "Go on until the run ends"},
                 {"--json", "", "Print JSON Lines"},
                 {"--list", "", "List the project's runs"}},
       .max_operands = 1},
      words);
  const LogOptions options{arguments.has("--json"), arguments.has("--follow"),
                           arguments.has("--denied"), arguments.has("--packages")};
  const std::string id = arguments.operands.empty() ? "" : arguments.operands.front();
  const host::Locations locations = host::find_locations();
  if (!arguments.has("--list")) {
    show_run(record::find_run(locations, id), options);
    return 0;
  }
  if (!id.empty() || options.follow || !options.shows_all()) {
    throw Error("--list takes no RUN, --follow, --denied or --packages");
  }
  return show_runs(locations, options);
}

}  // namespace corral::cli
