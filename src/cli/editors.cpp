#include "cli/editors.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/arguments.h"
#include "base/path.h"
#include "base/resolve.h"
#include "cli/commands.h"
#include "cli/outcome_report.h"
#include "host/find_locations.h"
#include "run/editor/editor_bridge.h"

namespace corral::cli {
namespace {

// What the extension sets to tell Claude Code how it is run.
constexpr std::array kExtensionVariables = {"CLAUDE_CODE_ENTRYPOINT",
                                            "CLAUDE_AGENT_SDK_VERSION",
                                            "CLAUDE_CODE_ENABLE_SDK_*",
                                            "CLAUDE_CODE_SDK_READS_*",
                                            "CLAUDE_CODE_EMIT_*",
                                            "CLAUDE_CODE_RESUME_*",
                                            "CLAUDE_CODE_ENABLE_TASKS",
                                            "CLAUDE_CODE_CONFIG_PROBE",
                                            "MCP_CONNECTION_NONBLOCKING",
                                            "DISABLE_TELEMETRY",
                                            "CLAUDE_CODE_STARTUP_FAILURE_RESULTS"};

// Programs that speak the protocol for an agent, and so need its profile.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kAdapters = {
    {{"claude-agent-acp", "claude"}, {"claude-code-acp", "claude"}, {"codex-acp", "codex"}}};

// Also behind npx, which may name a version, or in the path of a script.
std::string agent_behind_adapter(const Words& command) {
  for (const auto& [adapter, agent] : kAdapters) {
    const auto names_it = [name = adapter](const std::string& word) {
      return word.find(name) != std::string::npos;
    };
    if (std::ranges::any_of(command, names_it)) return std::string(agent);
  }
  return "";
}

int run_behind_filter(Arguments arguments, const Words& command, std::string_view role) {
  arguments.editor = std::make_shared<run::EditorBridge>(role, STDIN_FILENO, STDOUT_FILENO);
  return run_and_report(std::move(arguments), command);
}

}  // namespace

bool is_wrapper_call(const Words& words) {
  return !words.empty() && words.front().starts_with('/') && name_of(words.front()) == "claude";
}

int wrapper_main(const Words& words) {
  Arguments arguments{{{"--ro", words.front()}}};
  for (const char* name : kExtensionVariables) arguments.flags.push_back({"--env", name});
  // It also runs commands such as `auth status`, and only reads their output.
  const auto formats = agent::find_flag_values(words, {"--input-format", "--output-format"});
  if (std::ranges::count(formats, "stream-json", &agent::FlagValue::value) == 0)
    return run_and_report(arguments, words);
  return run_behind_filter(arguments, words, editor::kClaudeRole);
}

int acp_main(const Words& words) {
  CommandUsage usage{.synopsis = "corral acp [FLAGS] -- AGENT...",
                     .summary = "Serve an agent to an editor, over the Agent Client Protocol.",
                     .flags = run_flags(),
                     .takes_command = true};
  std::erase_if(usage.flags, [](const policy::FlagSpec& flag) {
    return flag.name == "--detach" || flag.name == "--ide";
  });
  Arguments arguments = parse_arguments(usage, words);
  if (arguments.operands.empty() || arguments.operands.front().empty())
    throw Error("there is no agent to run", {{"name one", "corral acp -- claude-agent-acp"}});
  const std::string agent = agent_behind_adapter(arguments.operands);
  if (!agent.empty() && !arguments.has("--agent")) arguments.flags.push_back({"--agent", agent});
  arguments.flags.push_back({"--ro", run::acp_host_program(host::find_locations())});
  return run_behind_filter(arguments, arguments.operands, editor::kAcpRole);
}

Request make_ide_request(Arguments arguments, Words command) {
  arguments.editor = std::make_shared<run::EditorBridge>();
  const std::string bridge = fmt::format("localhost:{}", arguments.editor->port());
  arguments.flags.push_back({"--allow", bridge});
  Request request = make_request(arguments, std::move(command));
  policy::NetworkPolicy& network = request.policy.network;
  const auto covers = [&](const policy::NetworkRule& rule) {
    return rule.matches("localhost", request.editor->port()) ||
           rule.matches("127.0.0.1", request.editor->port());
  };
  if (const auto denial = std::ranges::find_if(network.deny, covers);
      denial != network.deny.end()) {
    throw policy::error_at(denial->origin, "network_deny covers localhost, which --ide needs",
                           {{"fix", "deny only the ports that you mean"}});
  }
  const auto own = std::ranges::find(network.allow, bridge, &policy::NetworkRule::text);
  if (own == network.allow.end())
    throw Error("--ide needs a port on localhost, and this run allows no network");
  own->origin.source = "--ide";
  host::Environment host = host::host_environment();
  const std::string& moved = host["CLAUDE_CONFIG_DIR"];
  const std::string folder = moved.empty() ? join_path(request.locations.home, ".claude")
                                           : path_from(request.locations.current, moved);
  request.editor->look_in({join_path(folder, "ide"), host["CLAUDE_CODE_SSE_PORT"]});
  return request;
}

}  // namespace corral::cli
