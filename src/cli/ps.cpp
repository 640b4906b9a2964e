#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_locations.h"
#include "record/describe.h"
#include "record/names.h"
#include "run/control/messages.h"
#include "run/control/socket.h"
#include "workspace/guard/held.h"

namespace corral::cli {
namespace {

using SampleClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kBetweenSamples{250};
constexpr std::chrono::seconds kSamplePatience{2};

struct LiveRow {
  record::StoredRun run;
  record::RunStart start;
  std::optional<run::RunStatus> status;  // nothing if it is suspended, or older than `ps`
  SampleClock::time_point sampled;
  std::int64_t cpu_percent = 0;

  [[nodiscard]] const sandbox::CurrentUse* use() const {
    return status && status->use ? &*status->use : nullptr;
  }

  [[nodiscard]] std::string_view state() const {
    if (!status) return "silent";
    return status->is_detached ? "detached" : "running";
  }
};

void take_sample(LiveRow& row) {
  const LiveRow before = row;
  try {
    row.status = run::decode_status(
        run::ask_run(row.run, run::encode_request({run::ControlRequest::Kind::Status}),
                     kSamplePatience)
            .bytes);
  } catch (const Error&) {
    row.status.reset();
  }
  row.sampled = SampleClock::now();
  if (row.use() == nullptr || before.use() == nullptr) return;
  const auto spent = std::max(row.use()->cpu - before.use()->cpu, std::chrono::milliseconds());
  row.cpu_percent = 100 * spent / (row.sampled - before.sampled);
}

std::vector<LiveRow> sample_live_runs(const host::Locations& locations) {
  std::vector<LiveRow> rows;
  for (const record::StoredRun& run : record::list_live_runs(locations)) {
    take_sample(rows.emplace_back(LiveRow{run, record::read_start(run)}));
  }
  for (LiveRow& row : rows) {
    if (row.use() == nullptr) continue;
    std::this_thread::sleep_until(row.sampled + kBetweenSamples);
    take_sample(row);
  }
  std::erase_if(rows, [](const LiveRow& row) { return !row.run.is_live(); });
  return rows;
}

Json row_as_json(const LiveRow& row) {
  Json line = Json::object({{"version", 1},
                            {"id", row.run.id()},
                            {"state", row.state()},
                            {"time", row.start.time},
                            {"project", row.start.project},
                            {"command", row.start.command}});
  if (!row.start.name.empty()) line.set("name", row.start.name);
  if (const sandbox::CurrentUse* use = row.use()) {
    line.set("cpu_ms", use->cpu.count())
        .set("cpu_percent", row.cpu_percent)
        .set("memory", use->memory)
        .set("processes", use->processes);
  }
  return line;
}

Words row_as_cells(const LiveRow& row, const host::Locations& locations) {
  Words cells = {row.run.id(), row.start.name.empty() ? "-" : printable(row.start.name),
                 std::string(row.state()), record::time_since(row.start.time)};
  if (const sandbox::CurrentUse* use = row.use()) {
    cells.insert(cells.end(), {fmt::format("{}%", row.cpu_percent), record::in_units(use->cpu),
                               record::in_units(use->memory), std::to_string(use->processes)});
  } else {
    cells.insert(cells.end(), 4, "-");
  }
  cells.push_back(printable(abbreviate(row.start.project, locations.home)));
  cells.push_back(record::describe_command(row.start));
  return cells;
}

std::string in_columns(const std::vector<Words>& lines) {
  std::vector<std::size_t> widths(lines.front().size() - 1);
  for (const Words& cells : lines) {
    for (std::size_t at = 0; at < widths.size(); ++at) {
      widths[at] = std::max(widths[at], cells[at].size());
    }
  }
  std::string text;
  for (const Words& cells : lines) {
    for (std::size_t at = 0; at < widths.size(); ++at) {
      text += fmt::format("{:{}}  ", cells[at], widths[at]);
    }
    text += cells.back() + "\n";
  }
  return text;
}

}  // namespace

int ps_main(const Words& words) {
  const Arguments arguments =
      parse_arguments({.synopsis = "corral ps [FLAGS]",
                       .summary = "List your live runs, in every project, and what they use now.",
                       .flags = {{"--json", "", "Print JSON Lines"}}},
                      words);
  const host::Locations locations = host::find_locations();
  const std::vector<LiveRow> rows = sample_live_runs(locations);
  if (arguments.has("--json")) {
    for (const LiveRow& row : rows) print_output(row_as_json(row).compact() + "\n");
  } else if (rows.empty()) {
    report("no run is live");
  } else {
    std::vector<Words> lines = {
        {"RUN", "NAME", "STATE", "UP", "CPU", "CPU TIME", "MEMORY", "PIDS", "PROJECT", "COMMAND"}};
    for (const LiveRow& row : rows) lines.push_back(row_as_cells(row, locations));
    for (const LiveRow& row : rows) {
      const auto held = std::ranges::count(workspace::list_held(row.run.project_state),
                                           row.run.id(), &workspace::HeldFile::run);
      if (held == 0) continue;
      report(Error(fmt::format("run {} has {}", row.run.id(), count_of(held, "held file")),
                   {{"in its project", "corral diff " + row.run.id()}}));
    }
    print_output(in_columns(lines));
  }
  return 0;
}

}  // namespace corral::cli
