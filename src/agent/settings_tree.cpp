#include "agent/settings_tree.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/settings_formats.h"
#include "base/text.h"
#include "policy/encoding.h"

namespace corral::agent {
namespace {

std::string_view past_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

protocol::ValueTree& member_named(protocol::ValueTree& object, const std::string& key) {
  if (object.kind != protocol::ValueTree::Kind::Object)
    object = {protocol::ValueTree::Kind::Object, "", object.key};
  const auto found = std::ranges::find(object.children, key, &protocol::ValueTree::key);
  if (found != object.children.end()) return *found;
  object.children.push_back({.key = key});
  return object.children.back();
}

}  // namespace

Error settings_fault(policy::Origin file, std::size_t line, std::string_view fault) {
  file.line = static_cast<int>(std::max<std::size_t>(line, 1));
  return policy::error_at(file, fault, {{"fix", "correct that line"}});
}

Error settings_too_large(const policy::Origin& file, std::size_t line) {
  return settings_fault(file, line,
                        fmt::format("nested over {} deep, or over {} values",
                                    protocol::kMaxTreeDepth, kMaxSettingsValues));
}

SettingsFormat settings_format(std::string_view name, std::string_view text) {
  if (name.ends_with(".toml")) return SettingsFormat::Toml;
  if (name.ends_with(".yaml") || name.ends_with(".yml")) return SettingsFormat::Yaml;
  const bool is_json = name.ends_with(".json") || name.ends_with(".jsonc") ||
                       trim(past_order_mark(text)).starts_with('{');
  return is_json ? SettingsFormat::Json : SettingsFormat::Lines;
}

protocol::ValueTree parse_settings(SettingsFormat format, std::string_view bytes,
                                   const policy::Origin& file) {
  if (is_utf16(bytes)) return parse_settings(format, policy::decode_lines(bytes, file), file);
  switch (format) {
    case SettingsFormat::Json:
      return parse_json_settings(past_order_mark(bytes), file);
    case SettingsFormat::Toml:
      return parse_toml_settings(past_order_mark(bytes), file);
    case SettingsFormat::Yaml:
      return parse_yaml_settings(policy::decode_lines(bytes, file), file);
    default:
      return parse_line_settings(policy::decode_lines(bytes, file), file);
  }
}

std::string write_settings(SettingsFormat format, const protocol::ValueTree& settings) {
  switch (format) {
    case SettingsFormat::Json:
      return write_json_settings(settings, true);
    case SettingsFormat::Toml:
      return write_toml_settings(settings);
    case SettingsFormat::Yaml:
      return write_yaml_settings(settings);
    default:
      return write_line_settings(settings);
  }
}

const protocol::ValueTree& setting_at(const protocol::ValueTree& settings, const FieldPath& path) {
  const protocol::ValueTree* value = &settings;
  for (const std::string& key : path) value = &(*value)[key];
  return *value;
}

void put_setting(protocol::ValueTree& settings, const FieldPath& path, protocol::ValueTree value) {
  if (path.empty() || (value.is_null() && setting_at(settings, path).is_null())) return;
  protocol::ValueTree* parent = &settings;
  for (std::size_t at = 0; at + 1 < path.size(); ++at) parent = &member_named(*parent, path[at]);
  if (value.is_null()) {
    std::erase_if(parent->children,
                  [&](const protocol::ValueTree& old) { return old.key == path.back(); });
    return;
  }
  value.key = path.back();
  member_named(*parent, path.back()) = std::move(value);
}

void overlay_settings(protocol::ValueTree& base, const protocol::ValueTree& top) {
  if (base.kind != protocol::ValueTree::Kind::Object ||
      top.kind != protocol::ValueTree::Kind::Object) {
    base = {top.kind, top.text, base.key, top.children};
    return;
  }
  for (const protocol::ValueTree& member : top.children) {
    overlay_settings(member_named(base, member.key), member);
  }
}

}  // namespace corral::agent
