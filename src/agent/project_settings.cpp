#include "agent/project_settings.h"

#include <algorithm>

#include "agent/masking.h"
#include "agent/settings_tree.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/agents.h"

namespace corral::agent {
namespace {

struct ProjectSettingsName {
  std::string ending;  // of its path
  std::string_view agent;
};

// Searched as text, so that a project with no such file has no profile parsed for it.
std::vector<ProjectSettingsName> list_project_settings() {
  constexpr std::string_view kKey = "\nproject_settings:";
  std::vector<ProjectSettingsName> names;
  for (const EmbeddedFile& profile : policy::agent_profiles()) {
    const std::size_t at = profile.text.find(kKey);
    if (at == std::string_view::npos) continue;
    std::string_view list = trim(profile.text.substr(at + kKey.size()));
    list = list.starts_with('[') ? list.substr(1, list.find(']') - 1)
                                 : list.substr(0, list.find('\n'));
    for (const std::string_view name : split(list, ',')) {
      names.push_back({std::string("/").append(trim(name)), profile.name});
    }
  }
  return names;
}

std::string_view agent_that_reads(std::string_view path) {
  static const std::vector<ProjectSettingsName> kNames = list_project_settings();
  const auto name = std::ranges::find_if(
      kNames, [&](const ProjectSettingsName& each) { return path.ends_with(each.ending); });
  return name == kNames.end() ? std::string_view() : name->agent;
}

void list_changed_values(const protocol::ValueTree& before, const protocol::ValueTree& after,
                         std::vector<std::string>& values) {
  if (before.text != after.text) values.push_back(before.text);
  for (std::size_t at = 0; at < before.children.size(); ++at) {
    list_changed_values(before.children[at], after.children.at(at), values);
  }
}

// `at` follows the members through the text, as the same word may be another's value too.
void put_changed_values(const protocol::ValueTree& before, const protocol::ValueTree& after,
                        std::string& text, std::size_t& at) {
  if (!before.key.empty()) at = text.find(protocol::json_string(before.key), at);
  if (before.text != after.text) {
    const std::string old = protocol::json_string(before.text);
    at = text.find(old, at);
    if (at != std::string::npos) text.replace(at, old.size(), protocol::json_string(after.text));
  }
  for (std::size_t index = 0; index < before.children.size(); ++index)
    put_changed_values(before.children[index], after.children.at(index), text, at);
}

// With the file's own layout and comments if that can be, so that a diff shows no false change.
std::string text_with(SettingsFormat format, std::string text, const protocol::ValueTree& original,
                      const protocol::ValueTree& masked) {
  std::string written = write_settings(format, masked);
  if (format != SettingsFormat::Json) return written;
  std::size_t at = 0;
  put_changed_values(original, masked, text, at);
  return write_settings(format, parse_settings(format, text, {})) == written ? text : written;
}

}  // namespace

bool is_project_settings(std::string_view path) {
  return !agent_that_reads(path).empty();
}

protocol::ValueTree parse_settings_at(const std::string& path, const host::Locations& locations,
                                      std::string_view bytes, const policy::Origin& file) {
  const SettingsFormat format = settings_format(path, bytes);
  return !locations.project.empty() && host::can_be_project(locations) &&
                 is_within(path, locations.project)
             ? kParseSettings(format, bytes, file)
             : parse_settings(format, bytes, file);
}

std::optional<MaskedSettingsFile> mask_project_settings(std::string_view path,
                                                        std::string_view text) try {
  const SettingsFormat format = settings_format(path, text);
  const protocol::ValueTree original = parse_settings(format, text, {});
  // In an editor's settings, or behind a link, the values are judged by their names.
  const std::string agent(agent_that_reads(path));
  const policy::AgentProfile profile =
      agent.empty() ? policy::AgentProfile() : policy::read_agent_profile({agent, {}}, {});
  protocol::ValueTree settings = original;
  mask_settings(settings, profile.fields);
  MaskedSettingsFile masked;
  list_changed_values(original, settings, masked.values);
  masked.text = masked.values.empty() ? std::string(text)
                                      : text_with(format, std::string(text), original, settings);
  return masked;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace corral::agent
