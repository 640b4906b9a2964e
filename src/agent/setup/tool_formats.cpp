#include "agent/setup/tool_formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/settings_formats.h"
#include "agent/settings_tree.h"
#include "base/letters.h"
#include "base/rewrite.h"
#include "base/text.h"

namespace corral::agent {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

// Text with its values picked out, for the formats that have no nesting.
class FlatSettings {
 public:
  void add_text(std::string_view text) { tail_ += text; }

  // `written` is the value as it stands in the file. A dropped one takes `before` and `after`
  // along.
  void add(ToolSetting setting, std::string before, std::string written, std::string after) {
    locations_.push_back({std::exchange(tail_, {}), std::move(before), std::move(written),
                          std::move(after), setting.value});
    settings_.push_back(std::move(setting));
  }

  std::string edited(const SettingsEditor& edit) {
    edit(settings_);
    std::string text;
    for (std::size_t index = 0; index < locations_.size(); ++index) {
      const Place& place = locations_[index];
      const ToolSetting& setting = settings_[index];
      text += place.lead;
      if (setting.is_dropped) continue;
      text += place.before + (setting.value == place.value ? place.written : setting.value) +
              place.after;
    }
    return text + tail_;
  }

 private:
  struct Place {
    std::string lead;
    std::string before;
    std::string written;
    std::string after;
    std::string value;
  };

  std::vector<ToolSetting> settings_;
  std::vector<Place> locations_;
  std::string tail_;
};

bool is_comment_line(std::string_view line, ToolFormat format) {
  return line.empty() || line.starts_with('#') ||
         line.starts_with(format == ToolFormat::Properties ? '!' : ';');
}

// In pip's format an indented line goes on with a value, and in Java's a backslash does.
std::vector<std::string> logical_lines(std::string_view text, ToolFormat format) {
  std::vector<std::string> lines;
  std::size_t last_indent = 0;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    const std::size_t indent = whole.find_first_not_of(" \t");
    const bool follows_value = !lines.empty() && !lines.back().starts_with('[');
    if (format == ToolFormat::Properties && follows_value && lines.back().ends_with('\\') &&
        !lines.back().ends_with("\\\\")) {
      lines.back().pop_back();
      lines.back() += line;
    } else if (is_comment_line(line, format)) {
      continue;
    } else if (format == ToolFormat::Ini && follows_value && indent > last_indent) {
      lines.back().append("\n    ").append(line);
    } else {
      lines.emplace_back(line);
      last_indent = indent;
    }
  }
  return lines;
}

std::string_view unquoted(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return text;
  return text.substr(1, text.find(text.front(), 1) - 1);
}

std::string without_backslashes(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    plain += text[at];
  }
  return plain;
}

// npm ends a value that is not quoted at the first ; or # with no backslash before it.
std::string_view before_npm_comment(std::string_view value) {
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (value[at] == ';' || value[at] == '#') return trim(value.substr(0, at));
    if (value[at] == '\\') ++at;
  }
  return value;
}

void add_setting_line(FlatSettings& all, std::string_view line, ToolFormat format,
                      const std::string& section) {
  const char* signs = format == ToolFormat::Npmrc    ? "="
                      : format == ToolFormat::Yarnrc ? " \t"
                      : format == ToolFormat::Ini    ? "=:"
                                                     : "=: \t";
  const std::size_t end = std::min(line.find_first_of(signs), line.size());
  const std::string_view name = trim(line.substr(0, end));
  std::string_view written = trim(line.substr(end));
  if (written.starts_with('=') || written.starts_with(':')) written = trim(written.substr(1));
  const bool may_quote = format == ToolFormat::Npmrc || format == ToolFormat::Yarnrc;
  std::string quote;
  if (may_quote && unquoted(written).size() != written.size()) {
    quote = written.front();
    written = unquoted(written);
  } else if (may_quote) {
    written = end == line.size() ? "true" : before_npm_comment(written);
  }
  const std::string value =
      format == ToolFormat::Ini ? std::string(written) : without_backslashes(written);
  all.add({{section}, std::string(unquoted(name)), value},
          fmt::format("{}{}{}", name, format == ToolFormat::Yarnrc ? " " : "=", quote),
          std::string(written), quote + "\n");
}

void check_section_headings(std::string_view text, const policy::Origin& file) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with('[') || line.find(']') != kNotFound) continue;
    throw settings_fault(file, std::count(text.data(), line.data(), '\n') + 1,
                         "a heading lacks its ]");
  }
}

FlatSettings read_setting_lines(std::string_view text, ToolFormat format) {
  FlatSettings all;
  std::string section;
  for (const std::string& line : logical_lines(text, format)) {
    if (line.starts_with('[')) {
      section = line.substr(0, line.find(']'));
      all.add_text(section + "]\n");
    } else {
      add_setting_line(all, line, format, section);
    }
  }
  return all;
}

std::string last_word_of(std::string_view code) {
  const auto end = std::find_if(code.rbegin(), code.rend(), is_alphanumeric);
  const auto start = std::find_if_not(end, code.rend(), is_alphanumeric);
  return {start.base(), end.base()};
}

// A URL starts a section, since a repository's credentials follow its address.
FlatSettings read_script_strings(std::string_view text) {
  FlatSettings all;
  int section = 0;
  for (std::size_t at = 0; (at = text.find_first_of("\"'/", at)) != kNotFound;) {
    const std::string_view code = text.substr(0, at);
    const std::string_view start = text.substr(at, 2);
    if (start.front() == '/' && start != "//" && start != "/*") {
      ++at;
      continue;
    }
    all.add_text(code);
    std::size_t end = at + 1;
    if (start.front() == '/') {
      end =
          start == "//" ? text.find('\n', at) : std::min(text.find("*/", at + 2), text.size()) + 2;
    } else {
      while (end < text.size() && text[end] != text[at]) end += text[end] == '\\' ? 2 : 1;
      const std::string value(text.substr(at + 1, end - at - 1));
      const bool is_url = value.starts_with("http") && value.find("://") != kNotFound;
      section += int{is_url};
      all.add_text(start.substr(0, 1));
      all.add({{fmt::format("#{}", section)}, is_url ? "url" : last_word_of(code), value}, "",
              value, "");
      all.add_text(start.substr(0, 1));
      ++end;
    }
    text.remove_prefix(std::min(end, text.size()));
    at = 0;
  }
  all.add_text(text);
  return all;
}

// An item of a list has the list's name.
void list_tree_values(const protocol::ValueTree& node, std::vector<std::string> section,
                      const std::string& name, std::vector<ToolSetting>& settings) {
  const bool is_list = node.kind == protocol::ValueTree::Kind::List;
  if (node.kind != protocol::ValueTree::Kind::Object && !is_list) {
    settings.push_back({section, name, node.text});
  }
  if (!name.empty() && !is_list) section.push_back(name);
  for (const protocol::ValueTree& child : node.children) {
    if (!is_list || child.kind != protocol::ValueTree::Kind::Object) {
      list_tree_values(child, section, is_list ? name : child.key, settings);
      continue;
    }
    section.push_back(name);
    list_tree_values(child, section, fmt::format("#{}", settings.size()), settings);
    section.pop_back();
  }
}

// False if the node is dropped. `next` walks the values in the order in which they were listed.
bool put_tree_values(protocol::ValueTree& node, const ToolSetting*& next) {
  if (node.kind != protocol::ValueTree::Kind::Object &&
      node.kind != protocol::ValueTree::Kind::List) {
    if (next->value != node.text) node.kind = protocol::ValueTree::Kind::Text;
    node.text = next->value;
    return !(next++)->is_dropped;
  }
  for (protocol::ValueTree& child : std::exchange(node.children, {})) {
    if (put_tree_values(child, next)) node.children.push_back(std::move(child));
  }
  return true;
}

std::string edit_tree_settings(SettingsFormat format, std::string_view text,
                               const policy::Origin& file, const SettingsEditor& edit) {
  protocol::ValueTree root = parse_settings(format, text, file);
  std::vector<ToolSetting> settings;
  list_tree_values(root, {}, "", settings);
  edit(settings);
  const ToolSetting* next = settings.data();
  put_tree_values(root, next);
  return root.children.empty() ? "" : write_settings(format, root);
}

}  // namespace

std::string edit_tool_settings(ToolFormat format, std::string_view text, const policy::Origin& file,
                               const SettingsEditor& edit) {
  if (format == ToolFormat::Yaml) return edit_tree_settings(SettingsFormat::Yaml, text, file, edit);
  if (format == ToolFormat::Toml) return edit_tree_settings(SettingsFormat::Toml, text, file, edit);
  if (const std::size_t zero = text.find('\0'); zero != kNotFound) {
    throw settings_fault(file, std::ranges::count(text.substr(0, zero), '\n') + 1, "not UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (format == ToolFormat::Xml) return edit_xml_settings(text, file, edit);
  std::string lines(text);
  replace_all(lines, "\r\n", "\n");
  std::ranges::replace(lines, '\r', '\n');
  if (format == ToolFormat::Script) return read_script_strings(lines).edited(edit);
  if (format == ToolFormat::Ini) check_section_headings(lines, file);
  return read_setting_lines(lines, format).edited(edit);
}

}  // namespace corral::agent
