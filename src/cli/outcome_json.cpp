#include "cli/outcome_json.h"

#include "base/report.h"
#include "record/plan_json.h"
#include "record/reader.h"
#include "workspace/guard/held.h"
#include "workspace/review/report/diff.h"

namespace corral::cli {
namespace {

constexpr int kOutcomeVersion = 1;

Json error_json(const Error& error) {
  return Json::object({{"code", name_of(error.error_code())},
                       {"message", error.what()},
                       {"fixes", record::to_json(error.fixes())}});
}

void add_ending(const record::Ending& ending, Json& outcome) {
  const record::RunEnd& end = ending.run;
  outcome.set("outcome", end.outcome);
  if (end.outcome == "killed") outcome.set("signal", end.exit_status - kExitSignalBase);
  if (!end.limit.empty()) outcome.set("limit", end.limit);
  outcome.set("usage", Json::object({{"elapsed_ms", ending.elapsed.count()},
                                     {"cpu_ms", end.cpu.count()},
                                     {"peak_memory", end.peak_memory},
                                     {"peak_processes", end.peak_processes}}));
}

// Returns the exit status that is on record.
int add_record(const record::StoredRun& run, Json& outcome) {
  record::RecordReader reader(run);
  reader.read_more();
  const record::RunLog& log = reader.log();
  if (!log.ending)
    throw Error("the run's record has no end",
                {{"check for a full disk", "df " + run.project_state}});
  if (log.ending->run.outcome != "failed") add_ending(*log.ending, outcome);
  Json denials = Json::array();
  for (const auto& [number, tally] : log.tallies) {
    if (!tally.event.allowed) denials.push(record::event_line(tally));
  }
  outcome.set("denials", denials);
  return log.ending->run.exit_status;
}

Json held_by(const record::StoredRun& run) {
  Json files = Json::array();
  for (const workspace::HeldFile& file : workspace::list_held(run.project_state)) {
    if (file.run == run.id())
      files.push(Json::object({{"path", file.path}, {"reason", file.reason}}));
  }
  return files;
}

Json staged_by(const record::StoredRun& run, const host::Locations& locations) {
  std::optional<workspace::Review> review = workspace::find_review(run.project_state, run.id());
  if (!review || review->is_home_only) return {};
  workspace::PendingChanges pending(locations, std::move(*review));
  return workspace::diff_as_json(workspace::DiffView(pending, {}));
}

}  // namespace

Json outcome_json(const RunResult& result) {
  Json outcome = Json::object({{"version", kOutcomeVersion},
                               {"outcome", "failed"},
                               {"exit_status", result.exit_status},
                               {"run", result.run ? Json(result.run->id()) : Json()},
                               {"signal", Json()},
                               {"limit", Json()},
                               {"error", Json()},
                               {"usage", Json()},
                               {"denials", Json::array()},
                               {"changes", Json()},
                               {"held", Json::array()}});
  try {
    if (result.run) {
      add_record(*result.run, outcome);
      outcome.set("held", held_by(*result.run));
      outcome.set("changes", staged_by(*result.run, result.locations));
    }
  } catch (const Error& error) {
    outcome.set("outcome", "failed").set("error", error_json(error));
  }
  if (result.error) outcome.set("outcome", "failed").set("error", error_json(*result.error));
  return outcome;
}

Json ending_json(const record::StoredRun& run) {
  Json outcome = outcome_json({.exit_status = kExitRefused}).set("run", run.id());
  try {
    outcome.set("exit_status", add_record(run, outcome));
  } catch (const Error& error) {
    outcome.set("error", error_json(error));
  }
  return outcome.erase("changes").erase("held");
}

Json session_json(const run::SessionEnd& end, const std::string& run_limit) {
  const int status = end.exit_status();
  const std::string limit = end.timed_out ? "timeout" : (end.answer ? "" : run_limit);
  const bool has_exited = end.answer && end.answer->kind == sandbox::ExecAnswer::Kind::Exited;
  const bool was_killed = limit.empty() && !has_exited;
  const char* unkilled = limit.empty() ? "exited" : "over-limit";
  return Json::object({{"outcome", was_killed ? "killed" : unkilled},
                       {"exit_status", status},
                       {"signal", was_killed ? Json(status - kExitSignalBase) : Json()},
                       {"limit", limit.empty() ? Json() : Json(limit)}});
}

}  // namespace corral::cli
