#include "cli/commands.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "run/exec_client.h"

namespace corral::cli {

int exec_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral exec [RUN] [-- COMMAND...]",
       .summary = "Run a command, or a shell, inside a live run, under its locks and limits.",
       .takes_command = true},
      words);
  Words command = arguments.operands;
  std::string id;
  if (!command.empty() && words.front() != "--") {
    id = command.front();
    const bool has_dashes = command.size() > 1 && command[1] == "--";
    command.erase(command.begin(), command.begin() + (has_dashes ? 2 : 1));
  }
  if (!command.empty() && command.front().empty()) throw Error("the command is an empty word");
  return run::exec_in_run(record::find_live_run(host::find_locations(), id), command);
}

}  // namespace corral::cli
