#include <optional>

#include "agent/arguments.h"
#include "agent/endpoints/user_settings.h"
#include "agent/own_sandbox.h"
#include "agent/project_settings.h"
#include "agent/settings_formats.h"
#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral::agent {
namespace {

struct ClaudeScope {
  protocol::ValueTree settings;
  std::string folder;  // at which its relative paths start
  policy::Origin origin;
};

bool is_inline_json(std::string_view value) {
  return trim(value).starts_with('{');
}

// Throws if it cannot be parsed. Nothing if there is no such file, which Claude Code will report.
std::optional<protocol::ValueTree> read_settings_flag(const std::string& value,
                                                      const host::Locations& locations) {
  if (is_inline_json(value))
    return parse_settings(SettingsFormat::Json, value, {.source = "--settings"});
  const std::string path = path_from(locations.current, value);
  const auto text = read_file(path, kMaxSettingsBytes);
  if (!text) return std::nullopt;
  if (is_within(path, locations.project))
    return kParseSettings(SettingsFormat::Json, *text, {.source = value});
  return parse_settings(SettingsFormat::Json, *text, {.source = value});
}

// From the weakest to the strongest.
std::vector<ClaudeScope> read_claude_scopes(const policy::Agent& agent,
                                            const host::Locations& locations, const AgentHome& home,
                                            const CommandLine& command) {
  std::vector<ClaudeScope> layers;
  const auto add = [&](const std::string& path, std::string_view folder) {
    layers.push_back({peek_at_settings(path, locations),
                      std::string(folder),
                      {policy::Origin::Layer::Agent, abbreviate(path, locations.home)}});
  };
  const std::string own = home.locate(".claude/settings.json");
  add(agent.settings ? agent.settings->value : own, parent_of(own));
  add(join_path(locations.current, ".claude/settings.json"), locations.current);
  add(join_path(locations.project, ".claude/settings.local.json"), locations.project);
  for (const FlagValue& flag : find_flag_values(command, {"--settings"})) {
    layers.push_back({read_settings_flag(flag.value, locations).value_or(protocol::ValueTree()),
                      locations.current,
                      {policy::Origin::Layer::Agent, "--settings"}});
  }
  return layers;
}

std::string path_of_sandbox_entry(std::string_view entry, const ClaudeScope& layer,
                                  const host::Locations& locations) {
  return entry.starts_with("~/") ? join_path(locations.home, entry.substr(2))
                                 : path_from(layer.folder, entry);
}

// In a permission, "//" starts at the root, "/" at the settings, and a bare name is at any depth.
std::string path_of_permission(std::string_view pattern, const ClaudeScope& layer,
                               const host::Locations& locations) {
  if (pattern.starts_with("//")) return std::string(pattern.substr(1));
  if (pattern.starts_with("~/")) return join_path(locations.home, pattern.substr(2));
  if (pattern.starts_with('/')) return layer.folder + std::string(pattern);
  const bool is_bare = pattern.find('/') == std::string_view::npos && pattern != "**";
  return join_path(locations.current, (is_bare ? "**/" : "") + std::string(pattern));
}

void restrict_as_layer(policy::Policy& policy, const host::Locations& locations,
                       const ClaudeScope& layer) {
  const protocol::ValueTree& files = layer.settings["sandbox"]["filesystem"];
  for (const auto& [key, access] : {std::pair("denyRead", policy::Access::Deny),
                                    std::pair("denyWrite", policy::Access::DenyWrite)}) {
    for (const protocol::ValueTree& entry : files[key].children) {
      restrict_project(policy, locations, access,
                       path_of_sandbox_entry(entry.text, layer, locations), layer.origin);
    }
  }
  // Claude Code holds its own tools to these, and leaves commands to its sandbox.
  for (const protocol::ValueTree& entry : layer.settings["permissions"]["deny"].children) {
    const std::string_view rule = entry.text;
    if ((!rule.starts_with("Read(") && !rule.starts_with("Edit(")) || !rule.ends_with(')'))
      continue;
    const std::size_t start = rule.find('(') + 1;
    restrict_project(
        policy, locations,
        rule.starts_with("Read(") ? policy::Access::Deny : policy::Access::DenyWrite,
        path_of_permission(rule.substr(start, rule.size() - start - 1), layer, locations),
        layer.origin);
  }
}

}  // namespace

void keep_claude_restrictions(policy::Policy& policy, const host::Locations& locations,
                              const AgentHome& home, const CommandLine& command) {
  const std::vector<ClaudeScope> layers =
      read_claude_scopes(policy.agent.value(), locations, home, command);
  bool is_on = false;
  for (const ClaudeScope& layer : layers) {
    const protocol::ValueTree& enabled = layer.settings["sandbox"]["enabled"];
    if (!enabled.is_null()) is_on = enabled.text == "true";
  }
  if (!is_on) return;
  for (const ClaudeScope& layer : layers) restrict_as_layer(policy, locations, layer);
}

// Only the last --settings counts, so the user's own has to say what the profile's does.
void turn_claude_sandbox_off(const policy::Agent& agent, const host::Locations& locations,
                             SetupReferences& references, CommandLine& command) {
  CommandLine profiles = agent.arguments;
  profiles.insert(profiles.begin(), agent.name);
  for (const FlagValue& flag : find_flag_values(command, {"--settings"})) {
    const bool is_file = !is_inline_json(flag.value);
    const std::string path = path_from(locations.current, flag.value);
    if (is_file && !references.may_read(path)) continue;
    std::optional<protocol::ValueTree> settings = read_settings_flag(flag.value, locations);
    if (!settings) continue;
    if (is_file) references.mask(*settings, path);
    if (!is_file) references.edit_for_endpoints(*settings, kInlineSettings);
    for (const FlagValue& own : find_flag_values(profiles, {"--settings"})) {
      if (!is_inline_json(own.value)) continue;
      overlay_settings(*settings, parse_settings(SettingsFormat::Json, own.value, {}));
    }
    put_setting(*settings, {"sandbox", "enabled"}, {protocol::ValueTree::Kind::Word, "false"});
    set_flag_value(command, flag, write_json_settings(*settings, false));
  }
}

}  // namespace corral::agent
