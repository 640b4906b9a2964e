#include "agent/endpoints/endpoints.h"

#include <algorithm>
#include <array>

#include "agent/endpoints/agents.h"
#include "agent/settings_tree.h"
#include "base/files.h"
#include "base/resolve.h"

namespace corral {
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

std::string with_edits(const std::string& path, std::string_view text,
                       const std::vector<SettingEdit>& edits) {
  const SettingsFormat format = settings_format(path, text);
  const Origin origin{.source = path};
  ValueTree settings = parse_settings(format, text, origin);
  for (const SettingEdit& edit : edits) {
    const ValueTree holder =
        parse_settings(SettingsFormat::Json, R"({"value":)" + edit.json + "}", origin);
    put_setting(settings, edit.field, setting_at(holder, {"value"}));
  }
  return write_settings(format, settings);
}

void edit_copies(const std::string& path, const std::vector<SettingEdit>& edits, HostFacts& host) {
  const ResolvedPath where = resolve(path);
  for (auto& [place, file] : host.agent.files) {
    if (file.text && file.source == where.path) file.text = with_edits(path, *file.text, edits);
  }
  // The machine's own settings, which the sandbox would otherwise see as they are.
  if (!path.starts_with("/etc/")) return;
  if (const std::optional<std::string> text = read_file(path, kMaxSettingsBytes)) {
    host.known.push_back({KnownPath::Role::SystemCopy,
                          {where.path, FileKind::File},
                          with_edits(path, *text, edits)});
  }
}

}  // namespace

void find_endpoints(AgentProfile& profile, UserSettings settings, const EnvPolicy& env,
                    const NamedSettings& named_settings) {
  settings.add_policy_variables(profile, env);
  Pairing pairing(profile, settings);
  const auto known = std::ranges::find(kKnownAgents, profile.name, &KnownAgent::name);
  if (known == kKnownAgents.end()) return pair_by_convention(pairing);
  known->pair(pairing, named_settings);
}

void survey_endpoints(const Policy& policy, HostFacts& host) {
  if (!policy.agent) return;
  const EndpointSetup& endpoints = policy.agent->profile->endpoints;
  std::map<std::string, std::vector<SettingEdit>> by_file;
  for (const SettingEdit& edit : endpoints.edits) by_file[edit.file].push_back(edit);
  for (const auto& [path, edits] : by_file) edit_copies(path, edits, host);
  for (const auto& [path, text] : endpoints.home_files) host.agent.files[path] = {text};
  for (const Fix& each : endpoints.unfollowed)
    host.left_behind.push_back({each.label, each.action});
}

}  // namespace corral
