#include <unistd.h>

#include "base/report.h"
#include "cli/commands.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "record/reader.h"
#include "run/control/messages.h"
#include "run/control/socket.h"
#include "terminal/detach/viewer.h"

namespace corral::cli {
namespace {

int show_ended_run(const record::StoredRun& run) {
  if (!terminal::show_saved_output(run)) {
    throw Error("run " + run.id() + " has ended, and only a detached run leaves its output",
                {{"see what it did", "corral log " + run.id()}});
  }
  record::RecordReader reader(run);
  reader.read_more();
  const std::optional<record::Ending>& ending = reader.log().ending;
  report("run " + run.id() + " has ended");
  return ending ? ending->run.exit_status : kExitRefused;
}

// Nothing if the run has ended meanwhile.
std::optional<Channel> reach_console(const record::StoredRun& run) {
  try {
    Channel::Message reply =
        run::ask_run(run, run::encode_request({run::ControlRequest::Kind::Attach}));
    run::decode_reply(reply.bytes);
    return Channel(std::move(reply.fds.at(0)));
  } catch (const Error&) {
    // Only a detached run has the file, and it closes its socket just before it ends.
    if (access(run.output_path().c_str(), F_OK) == 0 && !run::find_supervisor(run))
      return std::nullopt;
    throw;
  }
}

int attach_to(const record::StoredRun& run) {
  const std::optional<Channel> console = reach_console(run);
  if (!console) return show_ended_run(run);
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
    report("attached to run " + run.id() + "; Ctrl-\\ leaves it running");
  }
  const terminal::Parting parting = terminal::view_console(*console);
  if (parting.kind == terminal::Parting::Kind::Ended) return parting.status;
  if (parting.kind == terminal::Parting::Kind::Lost && !run.is_live()) return show_ended_run(run);
  const char* why = parting.kind == terminal::Parting::Kind::Replaced ? ", attached elsewhere" : "";
  report(
      Error("run " + run.id() + " goes on" + why, {{"to come back", "corral attach " + run.id()}}));
  return parting.status;
}

record::StoredRun find_run_to_attach(const host::Locations& locations, const std::string& id) {
  try {
    return record::find_live_run(locations, id);
  } catch (const Error&) {
    return record::find_run(locations, id);
  }
}

}  // namespace

int attach_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral attach [RUN]",
       .summary = "Join a detached run's terminal, until Ctrl-\\, or show what it printed.",
       .max_operands = 1},
      words);
  const record::StoredRun run = find_run_to_attach(
      host::find_locations(), arguments.operands.empty() ? "" : arguments.operands[0]);
  return run.is_live() ? attach_to(run) : show_ended_run(run);
}

}  // namespace corral::cli
