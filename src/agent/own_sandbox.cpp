#include "agent/own_sandbox.h"

#include <algorithm>

#include "agent/arguments.h"
#include "agent/project_settings.h"
#include "agent/settings_formats.h"
#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "policy/agent_profile.h"

namespace corral::agent {
namespace {

// Nothing that a launch can set comes before a project's settings, so it is shown a copy of them.
void turn_gemini_sandbox_off(const policy::Policy& policy, host::HostFacts& host) {
  const std::string path = join_path(host.locations.current, ".gemini/settings.json");
  if (policy.nested.value ||
      peek_at_settings(path, host.locations)["security"]["toolSandboxing"].text != "true") {
    return;
  }
  const std::optional<std::string> text = read_no_links(AT_FDCWD, path, kMaxSettingsBytes);
  const std::optional<MaskedSettingsFile> masked = kMaskSettings(path, text.value_or("?"));
  if (!masked || host.platform != host::Platform::Linux) {
    host.agent.warnings.emplace_back(
        ".gemini/settings.json sets security.toolSandboxing, and that sandbox cannot start within "
        "this one, so gemini's commands will fail; remove the setting");
    return;
  }
  protocol::ValueTree settings =
      kParseSettings(SettingsFormat::Json, masked->text, {.source = path});
  put_setting(settings, {"security", "toolSandboxing"}, {protocol::ValueTree::Kind::Word, "false"});
  host.agent.masked[path] = write_json_settings(settings, true);
  host.notices.emplace_back(
      ".gemini/settings.json is a read-only copy, with gemini's own sandbox off; git leaves it "
      "out, and cannot switch across a change to it. --nested shows the real one");
}

}  // namespace

CommandLine agents_own_command(const policy::Agent& agent, const CommandLine& command) {
  const bool is_own =
      !command.empty() && (command.front() == agent.name ||
                           name_of(command.front()) == name_of(agent.profile->program));
  return is_own ? command : CommandLine();
}

void restrict_project(policy::Policy& policy, const host::Locations& locations,
                      policy::Access access, std::string_view pattern,
                      const policy::Origin& origin) {
  if (pattern.ends_with("/**")) pattern.remove_suffix(3);
  if (!pattern.starts_with('/')) return;
  const std::string whole = normalise(pattern);
  // The project's own name is no glob.
  const std::size_t start = is_within(whole, locations.project) ? locations.project.size() : 0;
  const std::size_t wildcard = whole.find_first_of("*?[", start);
  policy::FileRule rule{access, whole, "", origin};
  if (wildcard != std::string::npos) {
    const std::size_t slash = whole.rfind('/', wildcard);
    rule.path = normalise(whole.substr(0, slash + 1));
    rule.glob = whole.substr(slash + 1);
  }
  if (rule.glob.starts_with("**/") && is_within(locations.project, rule.path)) {
    rule.path = locations.project;
  }
  const bool hides_start = access == policy::Access::Deny && rule.glob.empty() &&
                           is_within(locations.current, rule.path);
  if (is_within(rule.path, locations.project) && !hides_start) {
    policy.fs.rules.push_back(std::move(rule));
  }
}

void keep_agents_restrictions(policy::Policy& policy, const host::Locations& locations,
                              const host::Environment& host, const CommandLine& command) {
  if (!policy.agent) return;
  const policy::AgentProfile& profile = *policy.agent->profile;
  const AgentHome home(profile, locations, host, {});
  const CommandLine own = agents_own_command(*policy.agent, command);
  if (name_of(profile.program) == "claude") keep_claude_restrictions(policy, locations, home, own);
  if (name_of(profile.program) == "codex") keep_codex_restrictions(policy, locations, home, own);
}

void turn_own_sandbox_off(const policy::Policy& policy, host::HostFacts& host,
                          const AgentHome& home, SetupReferences& references, CommandLine command) {
  const std::string_view program = name_of(policy.agent.value().profile->program);
  if (program == "gemini") turn_gemini_sandbox_off(policy, host);
  host.agent.launcher = inner_launcher(policy.agent.value(), host.locations);
  if (command.empty()) return;
  if (program == "claude") {
    turn_claude_sandbox_off(policy.agent.value(), host.locations, references, command);
  }
  if (program == "codex") turn_codex_sandbox_off(home, command);
  if (program == "copilot") std::ranges::replace(command, std::string("--sandbox"), "--no-sandbox");
  if (program == "cursor-agent") {
    for (const FlagValue& flag : find_flag_values(command, {"--sandbox"})) {
      set_flag_value(command, flag, "disabled");
    }
  }
  host.agent.arguments = std::move(command);
}

}  // namespace corral::agent
