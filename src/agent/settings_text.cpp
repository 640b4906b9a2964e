#include "agent/settings_text.h"

#include <algorithm>
#include <optional>

#include "agent/project_settings.h"
#include "base/files.h"
#include "base/path.h"

namespace corral::agent {
namespace {

FieldPath path_for(const std::string& field, const std::string& project) {
  FieldPath path = field_path(field);
  std::ranges::replace(path, std::string("{project}"), project);
  return path;
}

void drop_at_any_depth(protocol::ValueTree& settings, const std::string& name) {
  std::erase_if(settings.children, [&](const protocol::ValueTree& child) {
    return child.key == name && child.kind != protocol::ValueTree::Kind::Object;
  });
  for (protocol::ValueTree& child : settings.children) drop_at_any_depth(child, name);
}

const protocol::ValueTree* find_at_any_depth(const protocol::ValueTree& settings,
                                             std::string_view name) {
  if (!settings[name].is_null()) return &settings[name];
  for (const protocol::ValueTree& child : settings.children) {
    if (const protocol::ValueTree* found = find_at_any_depth(child, name)) return found;
  }
  return nullptr;
}

// A folder above the project counts too, as trust in it may hold for the project.
void drop_other_projects(protocol::ValueTree& settings, const FieldPath& table,
                         const std::vector<std::string>& projects) {
  protocol::ValueTree kept = setting_at(settings, table);
  std::erase_if(kept.children, [&](const protocol::ValueTree& entry) {
    return std::ranges::none_of(projects, [&](const std::string& project) {
      return is_within(entry.key, project) || is_within(project, entry.key);
    });
  });
  put_setting(settings, table, kept.children.empty() ? protocol::ValueTree() : kept);
}

void drop_field(SettingsFormat format, protocol::ValueTree& settings, const std::string& field,
                const std::vector<std::string>& projects) {
  if (format != SettingsFormat::Json) drop_at_any_depth(settings, field);
  FieldPath path = field_path(field);
  if (!path.empty() && path.back() == "{others}") {
    path.pop_back();
    return drop_other_projects(settings, path, projects);
  }
  for (const std::string& project : projects) put_setting(settings, path_for(field, project), {});
}

}  // namespace

void edit_settings(SettingsFormat format, protocol::ValueTree& settings,
                   const SettingsEdits& edits) {
  if (!edits.pick.empty()) {
    protocol::ValueTree picked{protocol::ValueTree::Kind::Object};
    for (const std::string& field : edits.pick) {
      for (const std::string& project : edits.projects) {
        const FieldPath path = path_for(field, project);
        put_setting(picked, path, setting_at(settings, path));
      }
    }
    settings = std::move(picked);
  }
  for (const std::string& field : edits.drop) drop_field(format, settings, field, edits.projects);
  for (const std::string& overlay : edits.overlays) {
    overlay_settings(settings, parse_settings(format, overlay, {.source = "the agent's profile"}));
  }
}

std::string stored_value(SettingsFormat format, const protocol::ValueTree& settings,
                         std::string_view field) {
  const protocol::ValueTree* named =
      format == SettingsFormat::Json ? nullptr : find_at_any_depth(settings, field);
  return named != nullptr ? named->text : setting_at(settings, field_path(field)).text;
}

std::string stored_value(std::string_view name, std::string_view text, std::string_view field) {
  // Most files lack the field, and one of them can be large.
  const FieldPath path = field_path(field);
  const bool is_utf8 = text.substr(0, 4).find('\0') == std::string_view::npos;
  if (path.empty() || (is_utf8 && text.find(path.back()) == std::string_view::npos)) return {};
  const SettingsFormat format = settings_format(name, text);
  try {
    return stored_value(format, parse_settings(format, text, {}), field);
  } catch (const Error&) {
    return {};
  }
}

protocol::ValueTree peek_at_settings(const std::string& path, const host::Locations& locations) {
  constexpr std::size_t kMostBytes = 4 << 20;
  const std::optional<std::string> text = read_file(path, kMostBytes);
  try {
    return text ? parse_settings_at(path, locations, *text, {}) : protocol::ValueTree();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace corral::agent
