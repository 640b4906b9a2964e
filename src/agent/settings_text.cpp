#include "agent/settings_text.h"

#include <algorithm>

#include "agent/json_fields.h"
#include "base/text.h"

namespace corral {
namespace {

std::string_view without_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

void drop_trailing_comma(std::string& text) {
  const std::size_t last = text.find_last_not_of(" \t\r\n");
  if (last != std::string::npos && text[last] == ',') text.resize(last);
}

// Several agents allow comments and trailing commas in their JSON.
std::optional<Json> parse_loose_json(std::string_view text) {
  if (std::optional<Json> strict = Json::parse(text)) return strict;
  std::string plain;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (!quoted && (pair == "//" || pair == "/*")) {
      const std::size_t end = pair == "//" ? text.find('\n', at) : text.find("*/", at + 2);
      if (end == std::string_view::npos) break;
      at = pair == "//" ? end : end + 1;
      continue;
    }
    if (!quoted && (text[at] == '}' || text[at] == ']')) drop_trailing_comma(plain);
    if (text[at] == '"') quoted = !quoted;
    if (quoted && text[at] == '\\' && pair.size() == 2) plain += text[at++];
    plain += text[at];
  }
  return Json::parse(plain);
}

FieldPath path_for(const std::string& field, const std::string& project) {
  FieldPath path = field_path(field);
  std::ranges::replace(path, std::string("{project}"), project);
  return path;
}

std::optional<std::string> edit_json(std::string_view text, const SettingsEdits& edits) {
  const std::optional<Json> whole = parse_loose_json(trim(text).empty() ? "{}" : text);
  if (!whole || !whole->is_object()) return std::nullopt;
  Json document = edits.pick.empty() ? *whole : Json::object();
  for (const std::string& field : edits.pick) {
    const FieldPath path = path_for(field, edits.project);
    put_field(document, path, field_at(*whole, path));
  }
  for (const std::string& field : edits.drop)
    put_field(document, path_for(field, edits.project), {});
  for (const std::string& overlay : edits.overlays) {
    document = overlaid(std::move(document), parse_loose_json(overlay).value_or(Json::object()));
  }
  return document.indented() + "\n";
}

std::string_view name_in_line(std::string_view line) {
  line = trim(line);
  if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
  const std::size_t sign = line.find_first_of("=:");
  return sign == std::string_view::npos ? "" : trim(line.substr(0, sign));
}

// A dropped name that starts with [ stands for the TOML tables of that start, but the project's.
std::string edit_lines(std::string_view text, const SettingsEdits& edits) {
  std::string result = join(edits.overlays, "");
  std::vector<std::string> dropped = edits.drop;
  for (const std::string_view line : split(result, '\n')) dropped.emplace_back(name_in_line(line));
  std::erase(dropped, "");
  bool in_dropped_table = false;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (line.starts_with('[')) {
      const auto starts = [&](const std::string& name) { return line.starts_with(name); };
      in_dropped_table = std::ranges::any_of(dropped, starts) &&
                         line.find('"' + edits.project + '"') == std::string_view::npos;
    }
    if (!in_dropped_table && std::ranges::count(dropped, name_in_line(line)) == 0) result += line;
  }
  return result;
}

}  // namespace

std::optional<std::string> edit_settings(std::string_view name, std::string_view text,
                                         const SettingsEdits& edits) {
  text = without_order_mark(text);
  if (edits.pick.empty() && edits.drop.empty() && edits.overlays.empty()) return std::string(text);
  if (name.ends_with(".json") || name.ends_with(".jsonc") || !edits.pick.empty()) {
    return edit_json(text, edits);
  }
  return edit_lines(text, edits);
}

std::string stored_value(std::string_view text, std::string_view field) {
  text = without_order_mark(text);
  if (const std::optional<Json> document = parse_loose_json(text)) return text_at(*document, field);
  for (const std::string_view line : split(text, '\n')) {
    if (name_in_line(line) != field) continue;
    const std::string_view value = trim(line.substr(line.find_first_of("=:") + 1));
    if (value.starts_with('"') || value.starts_with('\'')) {
      return std::string(value.substr(1, value.find(value.front(), 1) - 1));
    }
    return std::string(value.substr(0, value.find(' ')));
  }
  return {};
}

}  // namespace corral
