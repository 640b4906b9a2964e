#include <optional>

#include "agent/arguments.h"
#include "agent/endpoints/user_settings.h"
#include "agent/own_sandbox.h"
#include "agent/settings_formats.h"
#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral {
namespace {

struct ClaudeLayer {
  ValueTree settings;
  std::string folder;  // at which its relative paths start
  Origin origin;
};

bool is_inline_json(std::string_view value) {
  return trim(value).starts_with('{');
}

// Throws if it cannot be parsed. Nothing if there is no such file, which Claude Code will report.
std::optional<ValueTree> read_settings_flag(const std::string& value, const Places& places) {
  if (is_inline_json(value))
    return parse_settings(SettingsFormat::Json, value, {.source = "--settings"});
  const auto text = read_file(path_from(places.current, value), kMaxSettingsBytes);
  if (!text) return std::nullopt;
  return parse_settings(SettingsFormat::Json, *text, {.source = value});
}

// From the weakest to the strongest.
std::vector<ClaudeLayer> read_claude_layers(const Agent& agent, const Places& places,
                                            const AgentHome& home, const CommandLine& command) {
  std::vector<ClaudeLayer> layers;
  const auto add = [&](const std::string& path, std::string_view folder) {
    layers.push_back({peek_at_settings(path),
                      std::string(folder),
                      {Origin::Layer::Agent, abbreviate(path, places.home)}});
  };
  const std::string own = home.locate(".claude/settings.json");
  add(agent.settings ? agent.settings->value : own, parent_of(own));
  add(join_path(places.current, ".claude/settings.json"), places.current);
  add(join_path(places.project, ".claude/settings.local.json"), places.project);
  for (const FlagValue& flag : find_flag_values(command, {"--settings"})) {
    layers.push_back({read_settings_flag(flag.value, places).value_or(ValueTree()),
                      places.current,
                      {Origin::Layer::Agent, "--settings"}});
  }
  return layers;
}

std::string path_of_sandbox_entry(std::string_view entry, const ClaudeLayer& layer,
                                  const Places& places) {
  return entry.starts_with("~/") ? join_path(places.home, entry.substr(2))
                                 : path_from(layer.folder, entry);
}

// In a permission, "//" starts at the root, "/" at the settings, and a bare name is at any depth.
std::string path_of_permission(std::string_view pattern, const ClaudeLayer& layer,
                               const Places& places) {
  if (pattern.starts_with("//")) return std::string(pattern.substr(1));
  if (pattern.starts_with("~/")) return join_path(places.home, pattern.substr(2));
  if (pattern.starts_with('/')) return layer.folder + std::string(pattern);
  const bool is_bare = pattern.find('/') == std::string_view::npos && pattern != "**";
  return join_path(places.current, (is_bare ? "**/" : "") + std::string(pattern));
}

void restrict_as_layer(Policy& policy, const Places& places, const ClaudeLayer& layer) {
  const ValueTree& files = layer.settings["sandbox"]["filesystem"];
  for (const auto& [key, access] :
       {std::pair("denyRead", Access::Deny), std::pair("denyWrite", Access::DenyWrite)}) {
    for (const ValueTree& entry : files[key].children) {
      restrict_project(policy, places, access, path_of_sandbox_entry(entry.text, layer, places),
                       layer.origin);
    }
  }
  // Claude Code holds its own tools to these, and leaves commands to its sandbox.
  for (const ValueTree& entry : layer.settings["permissions"]["deny"].children) {
    const std::string_view rule = entry.text;
    if ((!rule.starts_with("Read(") && !rule.starts_with("Edit(")) || !rule.ends_with(')'))
      continue;
    const std::size_t start = rule.find('(') + 1;
    restrict_project(policy, places, rule.starts_with("Read(") ? Access::Deny : Access::DenyWrite,
                     path_of_permission(rule.substr(start, rule.size() - start - 1), layer, places),
                     layer.origin);
  }
}

}  // namespace

void keep_claude_restrictions(Policy& policy, const Places& places, const AgentHome& home,
                              const CommandLine& command) {
  const std::vector<ClaudeLayer> layers =
      read_claude_layers(policy.agent.value(), places, home, command);
  bool is_on = false;
  for (const ClaudeLayer& layer : layers) {
    const ValueTree& enabled = layer.settings["sandbox"]["enabled"];
    if (!enabled.is_null()) is_on = enabled.text == "true";
  }
  if (!is_on) return;
  for (const ClaudeLayer& layer : layers) restrict_as_layer(policy, places, layer);
}

// Only the last --settings counts, so the user's own has to say what the profile's does.
void turn_claude_sandbox_off(const Agent& agent, const Places& places, SetupReferences& references,
                             CommandLine& command) {
  CommandLine profiles = agent.arguments;
  profiles.insert(profiles.begin(), agent.name);
  for (const FlagValue& flag : find_flag_values(command, {"--settings"})) {
    const bool is_file = !is_inline_json(flag.value);
    const std::string path = path_from(places.current, flag.value);
    if (is_file && !references.may_read(path)) continue;
    std::optional<ValueTree> settings = read_settings_flag(flag.value, places);
    if (!settings) continue;
    if (is_file) references.mask(*settings, path);
    if (!is_file) references.edit_for_endpoints(*settings, kInlineSettings);
    for (const FlagValue& own : find_flag_values(profiles, {"--settings"})) {
      if (!is_inline_json(own.value)) continue;
      overlay_settings(*settings, parse_settings(SettingsFormat::Json, own.value, {}));
    }
    put_setting(*settings, {"sandbox", "enabled"}, {ValueTree::Kind::Word, "false"});
    set_flag_value(command, flag, write_json_settings(*settings, false));
  }
}

}  // namespace corral
