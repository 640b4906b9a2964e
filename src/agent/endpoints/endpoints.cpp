#include "agent/endpoints/endpoints.h"

#include <algorithm>
#include <array>
#include <set>

#include "agent/endpoints/agents.h"
#include "agent/settings_tree.h"
#include "base/files.h"
#include "base/resolve.h"

namespace corral::agent {
namespace {

struct KnownAgent {
  std::string_view name;
  void (*pair)(Pairing&, const NamedSettings&);
};

constexpr auto kKnownAgents = std::to_array<KnownAgent>({
    {"aider", pair_aider},
    {"claude", pair_claude},
    {"codex", pair_codex},
    {"copilot", pair_copilot},
    {"cursor", pair_cursor},
    {"gemini", pair_gemini},
    {"ollama", pair_ollama},
    {"opencode", pair_opencode},
});

// For a file that the sandbox may see in its place, as it does the machine's own settings.
void edit_in_place(const policy::AgentProfile& profile, const std::string& path,
                   host::HostFacts& host) {
  const std::string source = resolve(path).path;
  const auto is_its_copy = [&](const auto& file) { return file.second.source == source; };
  if (host.agent.masked.contains(source) || std::ranges::any_of(host.agent.files, is_its_copy)) {
    return;
  }
  const std::string text = read_file(source, kMaxSettingsBytes).value_or("");
  const SettingsFormat format = settings_format(path, text);
  protocol::ValueTree settings = parse_settings(format, text, {.source = path});
  const std::string before = write_settings(format, settings);
  apply_endpoint_edits(profile, path, settings);
  std::string after = write_settings(format, settings);
  if (after != before) host.agent.masked[source] = std::move(after);
}

}  // namespace

void find_endpoints(policy::AgentProfile& profile, UserSettings settings,
                    const policy::EnvPolicy& env, const NamedSettings& named_settings) {
  settings.add_policy_variables(profile, env);
  Pairing pairing(profile, settings);
  const auto known = std::ranges::find(kKnownAgents, profile.name, &KnownAgent::name);
  if (known == kKnownAgents.end()) return pair_by_convention(pairing);
  known->pair(pairing, named_settings);
}

void apply_endpoint_edits(const policy::AgentProfile& profile, const std::string& file,
                          protocol::ValueTree& settings) {
  for (const policy::SettingEdit& edit : profile.endpoints.edits) {
    if (edit.file != file && (edit.file == kInlineSettings || resolve(edit.file).path != file)) {
      continue;
    }
    const protocol::ValueTree holder =
        parse_settings(SettingsFormat::Json, "[" + edit.json + "]", {});
    put_setting(settings, edit.field, holder.children.at(0));
  }
}

void survey_endpoints(const policy::Policy& policy, host::HostFacts& host) {
  if (!policy.agent) return;
  const policy::EndpointSetup& endpoints = policy.agent->profile->endpoints;
  std::set<std::string> files;
  for (const policy::SettingEdit& edit : endpoints.edits) {
    if (edit.file != kInlineSettings && files.insert(edit.file).second) {
      edit_in_place(*policy.agent->profile, edit.file, host);
    }
  }
  for (const auto& [path, text] : endpoints.home_files) host.agent.files[path] = {text};
  for (const Fix& each : endpoints.unfollowed)
    host.left_behind.push_back({each.label, each.action});
}

}  // namespace corral::agent
