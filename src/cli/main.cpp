#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <exception>

#include "agent/agent_home.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "base/text.h"
#include "bridge/mcp_link.h"
#include "bridge/stub.h"
#include "cli/commands.h"
#include "cli/create.h"
#include "cli/dialogue.h"
#include "cli/editors.h"
#include "cli/manual/manual.h"
#include "host/find_locations.h"
#include "policy/agents.h"
#include "run/guarding.h"
#include "run/mcp/host.h"
#include "verify/attempt.h"
#include "worker/pool.h"

namespace corral::cli {
namespace {

struct CommandRow {
  std::string_view name;
  CommandMain* main;
  std::string_view summary;
};

constexpr auto kCommands = std::to_array<CommandRow>({
    {"run", run_main, "Run a command in the sandbox"},
    {"shell", shell_main, "Start a shell in the sandbox"},
    {"acp", acp_main, "Serve an agent to Zed, JetBrains or Neovim"},
    {"explain", explain_main, "Show each rule, where it came from and what enforces it"},
    {"init", init_main, "Write a short policy for the project's toolchains"},
    {"learn", learn_main, "Run a command, and propose the paths and hosts that it lacked"},
    {"ps", ps_main, "List the live runs and what they use"},
    {"exec", exec_main, "Run a command inside a live run"},
    {"create", create_main, "Start a sandbox that waits for commands"},
    {"cp", cp_main, "Copy files into or out of a live run"},
    {"snapshot", snapshot_main, "Keep a reviewed sandbox's files, to fork them"},
    {"serve", serve_main, "Make and use sandboxes by JSON-RPC, for the SDKs"},
    {"attach", attach_main, "Join a detached run's terminal"},
    {"stop", stop_main, "End a live run"},
    {"verify", verify_main, "Try to break out of real sandboxes under this policy"},
    {"export", export_main, "Print this policy in another system's terms"},
    {"doctor", doctor_main, "Say what this host offers and what is missing"},
    {"diff", diff_main, "Show the changes that a reviewed run has staged"},
    {"apply", apply_main, "Bring staged changes, or a held file, into the project"},
    {"discard", discard_main, "Drop staged changes, or a held file"},
    {"undo", undo_main, "Put back what was there before the last apply"},
    {"scan", scan_main, "Find secrets in the project"},
    {"log", log_main, "Show what a run did and what was blocked"},
    {"allow", allow_main, "Let a live run reach a host, or answer its questions"},
    {"clean", clean_main, "Remove the project's records and private home"},
    {"trust", trust_main, "Trust the project's policy as it is now"},
});

std::string overview() {
  std::string text = "Commands:\n";
  for (const std::string_view agent : policy::agent_names()) {
    text += fmt::format("  {:10}Run this agent in the sandbox\n", agent);
  }
  for (const CommandRow& row : kCommands) text += fmt::format("  {:10}{}\n", row.name, row.summary);
  return text;
}

CommandMain no_command_main;

Manual whole_manual() {
  Manual manual{CORRAL_VERSION, ask_for_help(no_command_main)};
  for (const CommandRow& row : kCommands)
    manual.add({std::string(row.name)}, row.main, row.summary);
  return manual;
}

// Help, the version, or the reason why the words name no command.
int no_command_main(const Words& words) {
  CommandUsage usage{.synopsis = "corral [FLAGS] AGENT [ARGS]\n       corral COMMAND [FLAGS]",
                     .summary = "corral runs a coding agent, or any command, in a sandbox.",
                     .flags = run_flags(),
                     .takes_command = true,
                     .footer = overview()};
  usage.flags.push_back({"--version", "", "Show the version"});
  usage.flags.push_back({"--generate", "KIND", "Print a file: man, bash, zsh, fish or schema"});
  const Arguments arguments = parse_arguments(usage, words);
  if (arguments.has("--version")) {
    write_all(STDOUT_FILENO, "corral " CORRAL_VERSION "\n");
    return 0;
  }
  if (const auto kind = arguments.value("--generate")) {
    print_output(generate_file(*kind, whole_manual()));
    return 0;
  }
  if (arguments.operands.empty()) {
    throw Error("name an agent or a command",
                {{"for example", "corral claude"}, {"to see them all", "corral --help"}});
  }
  const std::string& name = arguments.operands.front();
  policy::Names known = policy::agent_names();
  for (const CommandRow& row : kCommands) known.push_back(row.name);
  throw Error(
      "unknown command " + policy::in_quotes(name),
      {policy::suggest(name, known), {"to run a program", "corral run -- " + shell_quote(name)}});
}

// One of the user's own, or one of corral's under its program's name.
bool is_other_agent(const std::string& name) {
  return !policy::agent_for_program(name, {}).empty() ||
         access(agent::own_profile_path(host::find_locations(), name).c_str(), F_OK) == 0;
}

int help_main(const Words& words) {
  const auto* row = std::ranges::find(kCommands, words.back(), &CommandRow::name);
  return (row == kCommands.end() ? no_command_main : row->main)({"--help"});
}

int dispatch(Words words) {
  if (!words.empty() && words.front() == "help") return help_main(words);
  if (!words.empty() && words.front() == verify::kAttemptCommand) {
    return verify::run_attempts({words.begin() + 1, words.end()});
  }
  if (!words.empty() && words.front() == bridge::kStubCommand) {
    return bridge::run_stub({words.begin() + 1, words.end()});
  }
  if (!words.empty() && words.front() == bridge::kMcpHostCommand) {
    return run::host_mcp_server({words.begin() + 1, words.end()});
  }
  const std::size_t at = skip_flags(run_flags(), words);
  const auto resumes = [](const std::string& word) { return word.starts_with("--resume-review"); };
  if (at == words.size() && std::ranges::none_of(words, resumes)) return no_command_main(words);
  run::finish_owed_sweeps();
  if (at == words.size()) return shell_main(words);
  if (is_wrapper_call(words)) return wrapper_main(words);
  if (words.front() == kSandboxCommand) return sandbox_main();
  if (words[at] == "--" || policy::has_profile(words[at])) return run_main(words);
  const auto* row = std::ranges::find(kCommands, words[at], &CommandRow::name);
  if (row == kCommands.end())
    return is_other_agent(words[at]) ? run_main(words) : no_command_main(words);
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
  return row->main(words);
}

// Otherwise the next file opened would become one, and the command would inherit it.
void open_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) check(open("/dev/null", O_RDWR), "open", "/dev/null");
  }
}

int run_program(Words words) {
  try {
    open_standard_descriptors();
    std::signal(SIGCHLD, SIG_DFL);  // were it ignored, no child could be waited for
    worker::use_workers(host::helper_program("corral-worker"));
    return dispatch(std::move(words));
  } catch (const HelpRequest& request) {
    write_all(STDOUT_FILENO, help_text(request.help));
    return 0;
  } catch (const Error& error) {
    report(error);
  } catch (const std::exception& error) {
    report(error.what());
  }
  return kExitRefused;
}

}  // namespace
}  // namespace corral::cli

int main(int count, char** words) {
  corral::end_stage("supervisor: load the program");
  // No output is buffered, and the kernel clears up faster than destructors would.
  const int status = corral::cli::run_program({words + std::min(count, 1), words + count});
  corral::worker::end_idle_workers();
  _exit(status);
}
