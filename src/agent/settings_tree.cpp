#include "agent/settings_tree.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/settings_formats.h"
#include "base/text.h"
#include "policy/encoding.h"

namespace corral {
namespace {

std::string_view past_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

ValueTree& member_named(ValueTree& object, const std::string& key) {
  if (object.kind != ValueTree::Kind::Object) object = {ValueTree::Kind::Object, "", object.key};
  const auto found = std::ranges::find(object.children, key, &ValueTree::key);
  if (found != object.children.end()) return *found;
  object.children.push_back({.key = key});
  return object.children.back();
}

}  // namespace

Error settings_fault(Origin file, std::size_t line, std::string_view fault) {
  file.line = static_cast<int>(std::max<std::size_t>(line, 1));
  return error_at(file, fault, {{"fix", "correct that line"}});
}

Error settings_too_large(const Origin& file, std::size_t line) {
  return settings_fault(
      file, line,
      fmt::format("nested over {} deep, or over {} values", kMaxTreeDepth, kMaxSettingsValues));
}

SettingsFormat settings_format(std::string_view name, std::string_view text) {
  if (name.ends_with(".toml")) return SettingsFormat::Toml;
  if (name.ends_with(".yaml") || name.ends_with(".yml")) return SettingsFormat::Yaml;
  const bool is_json = name.ends_with(".json") || name.ends_with(".jsonc") ||
                       trim(past_order_mark(text)).starts_with('{');
  return is_json ? SettingsFormat::Json : SettingsFormat::Lines;
}

ValueTree parse_settings(SettingsFormat format, std::string_view bytes, const Origin& file) {
  if (is_utf16(bytes)) return parse_settings(format, decode_lines(bytes, file), file);
  switch (format) {
    case SettingsFormat::Json:
      return parse_json_settings(past_order_mark(bytes), file);
    case SettingsFormat::Toml:
      return parse_toml_settings(past_order_mark(bytes), file);
    case SettingsFormat::Yaml:
      return parse_yaml_settings(decode_lines(bytes, file), file);
    default:
      return parse_line_settings(decode_lines(bytes, file), file);
  }
}

std::string write_settings(SettingsFormat format, const ValueTree& settings) {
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

const ValueTree& setting_at(const ValueTree& settings, const FieldPath& path) {
  const ValueTree* value = &settings;
  for (const std::string& key : path) value = &(*value)[key];
  return *value;
}

void put_setting(ValueTree& settings, const FieldPath& path, ValueTree value) {
  if (path.empty() || (value.is_null() && setting_at(settings, path).is_null())) return;
  ValueTree* parent = &settings;
  for (std::size_t at = 0; at + 1 < path.size(); ++at) parent = &member_named(*parent, path[at]);
  if (value.is_null()) {
    std::erase_if(parent->children, [&](const ValueTree& old) { return old.key == path.back(); });
    return;
  }
  value.key = path.back();
  member_named(*parent, path.back()) = std::move(value);
}

void overlay_settings(ValueTree& base, const ValueTree& top) {
  if (base.kind != ValueTree::Kind::Object || top.kind != ValueTree::Kind::Object) {
    base = {top.kind, top.text, base.key, top.children};
    return;
  }
  for (const ValueTree& member : top.children) {
    overlay_settings(member_named(base, member.key), member);
  }
}

}  // namespace corral
