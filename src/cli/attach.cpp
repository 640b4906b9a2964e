#include <unistd.h>

#include "base/report.h"
#include "cli/commands.h"
#include "host/find_places.h"
#include "record/names.h"
#include "record/reader.h"
#include "run/control/messages.h"
#include "run/control/socket.h"
#include "terminal/detach/viewer.h"

namespace corral {
namespace {

int show_ended_run(const StoredRun& run) {
  if (!show_saved_output(run)) {
    throw Error("run " + run.id() + " has ended, and only a detached run leaves its output",
                {{"see what it did", "corral log " + run.id()}});
  }
  RecordReader reader(run);
  reader.read_more();
  const std::optional<Ending>& ending = reader.log().ending;
  report("run " + run.id() + " has ended");
  return ending ? ending->run.exit_status : kExitRefused;
}

// Nothing if the run has ended meanwhile.
std::optional<Channel> reach_console(const StoredRun& run) {
  try {
    Channel::Message reply = ask_run(run, encode_request({ControlRequest::Kind::Attach}));
    decode_reply(reply.bytes);
    return Channel(std::move(reply.fds.at(0)));
  } catch (const Error&) {
    // Only a detached run has the file, and it closes its socket just before it ends.
    if (access(run.output_path().c_str(), F_OK) == 0 && !find_supervisor(run)) return std::nullopt;
    throw;
  }
}

int attach_to(const StoredRun& run) {
  const std::optional<Channel> console = reach_console(run);
  if (!console) return show_ended_run(run);
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
    report("attached to run " + run.id() + "; Ctrl-\\ leaves it running");
  }
  const Parting parting = view_console(*console);
  if (parting.kind == Parting::Kind::Ended) return parting.status;
  if (parting.kind == Parting::Kind::Lost && !run.is_live()) return show_ended_run(run);
  const char* why = parting.kind == Parting::Kind::Replaced ? ", attached elsewhere" : "";
  report(
      Error("run " + run.id() + " goes on" + why, {{"to come back", "corral attach " + run.id()}}));
  return parting.status;
}

StoredRun find_run_to_attach(const Places& places, const std::string& id) {
  try {
    return find_live_run(places, id);
  } catch (const Error&) {
    return find_run(places, id);
  }
}

}  // namespace

int attach_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral attach [RUN]",
       .summary = "Join a detached run's terminal, until Ctrl-\\, or show what it printed.",
       .max_operands = 1},
      words);
  const StoredRun run =
      find_run_to_attach(find_places(), arguments.operands.empty() ? "" : arguments.operands[0]);
  return run.is_live() ? attach_to(run) : show_ended_run(run);
}

}  // namespace corral
