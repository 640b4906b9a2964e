#include <fmt/format.h>

#include <cstdlib>
#include <thread>

#include "base/report.h"
#include "cli/commands.h"
#include "cli/outcome_json.h"
#include "cli/outcome_report.h"
#include "host/find_locations.h"
#include "policy/units.h"
#include "record/names.h"
#include "record/reader.h"
#include "run/exec_client.h"

namespace corral::cli {
namespace {

std::vector<policy::FlagSpec> exec_flags() {
  return {{"--cwd", "FOLDER", "Start in this folder of the sandbox's"},
          {"--env", "NAME[=VALUE]", "Pass a variable, or set it"},
          {"--timeout", "TIME", "Kill the command after this long; the run goes on"},
          {"--json", "", "End standard error with the outcome"},
          {"--json-fd", "N", "Write the outcome to this descriptor"},
          {"--json-file", "FILE", "Write the outcome to this file"}};
}

sandbox::ExecRequest read_exec_request(const Arguments& arguments) {
  sandbox::ExecRequest request{.command = arguments.operands,
                               .folder = arguments.value("--cwd").value_or("")};
  if (!request.command.empty() && request.command.front().empty())
    throw Error("the command is an empty word");
  for (const auto& [flag, text] : arguments.flags) {
    if (flag != "--env") continue;
    const std::size_t sign = text.find('=');
    const char* value = sign == std::string::npos ? std::getenv(text.c_str()) : &text[sign + 1];
    if (value != nullptr) request.environment[text.substr(0, sign)] = value;
  }
  return request;
}

// Its record names the limit that ended it, a moment after its processes have gone.
void await_record_of(const record::StoredRun& run) {
  for (int look = 0; look < 3000 && run.is_live(); ++look)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

int exec_and_describe(const std::string& id, const Arguments& arguments, Json* outcome) {
  sandbox::ExecRequest request = read_exec_request(arguments);
  std::optional<std::chrono::milliseconds> timeout;
  if (const auto text = arguments.value("--timeout"))
    timeout = policy::parse_duration(*text, {policy::Origin::Layer::Flag, "--timeout"});
  const record::StoredRun run = record::find_live_run(host::find_locations(), id);
  std::optional<record::RecordReader> reader;
  if (outcome != nullptr) reader.emplace(run).read_more();
  const auto began = std::chrono::steady_clock::now();
  const run::SessionEnd end = run::exec_in_run(run, std::move(request), timeout);
  const auto elapsed = std::chrono::steady_clock::now() - began;
  if (end.timed_out) report("the command was killed at its timeout");
  if (!end.answer) report(fmt::format("run {} has ended", run.id()));
  if (!reader) return end.exit_status();

  if (!end.answer) await_record_of(run);
  Json denials = Json::array();
  for (const std::uint64_t number : reader->read_more()) {
    const record::Tally& tally = reader->log().tallies.at(number);
    if (!tally.event.allowed) denials.push(record::event_line(tally));
  }
  const auto& ending = reader->log().ending;
  const bool is_over_limit = ending && ending->run.outcome == "over-limit";
  const Json ended = session_json(end, is_over_limit ? ending->run.limit : "");
  for (const std::string& key : ended.keys()) outcome->set(key, ended[key]);
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(elapsed).count();
  outcome->set("run", run.id()).set("denials", denials);
  outcome->set("usage", Json::object({{"elapsed_ms", milliseconds}}));
  return end.exit_status();
}

}  // namespace

int exec_main(const Words& words) {
  Words rest = words;
  std::string id;
  if (const std::size_t at = skip_flags(exec_flags(), rest); at < rest.size() && rest[at] != "--") {
    id = rest[at];
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(at));
  }
  Arguments arguments = parse_arguments(
      {.synopsis = "corral exec [RUN] [FLAGS] [-- COMMAND...]",
       .summary = "Run a command, or a shell, inside a live run, under its locks and limits.",
       .flags = exec_flags(),
       .takes_command = true},
      rest);
  const OutcomeSink sink = take_outcome_sink(arguments);
  if (!sink.fd) return exec_and_describe(id, arguments, nullptr);
  Json outcome = outcome_json({});
  int status = kExitRefused;
  try {
    status = exec_and_describe(id, arguments, &outcome);
  } catch (const Error& error) {
    report(error);
    outcome = outcome_json({.exit_status = status, .error = error});
  }
  sink.write(outcome);
  return status;
}

}  // namespace corral::cli
