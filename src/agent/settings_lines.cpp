// Programs differ in how they read quotes, escapes and variables in such a file. So each value
// keeps what stood before and after it, as its two children, and is written back between them.

#include <algorithm>

#include "agent/settings_formats.h"
#include "base/text.h"

namespace corral::agent {
namespace {

std::string_view name_before_sign(std::string_view words) {
  words = trim(words);
  if (words.starts_with("export ")) words = trim(words.substr(words.find(' ')));
  return words.size() > 1 && words.front() == '"' ? words.substr(1, words.size() - 2) : words;
}

// Of a value that starts after the quote at the text's front. npos if it is not closed.
std::size_t closing_quote(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text.front()) return at;
    if (text[at] == '\\' && text.front() == '"') ++at;
  }
  return std::string_view::npos;
}

protocol::ValueTree line_setting(std::string_view name, std::string_view before,
                                 std::string_view value, std::string_view after) {
  protocol::ValueTree setting{protocol::ValueTree::Kind::Text, std::string(value),
                              std::string(name)};
  setting.children = {{.text = std::string(before)}, {.text = std::string(after)}};
  return setting;
}

}  // namespace

protocol::ValueTree parse_line_settings(std::string_view text, const policy::Origin& file) {
  protocol::ValueTree settings{protocol::ValueTree::Kind::Object};
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const std::size_t sign = line.find_first_of("=:");
    if (sign == std::string_view::npos) {
      settings.children.push_back(line_setting("", "", line, ""));
      continue;
    }
    const std::string_view name = name_before_sign(line.substr(0, sign));
    const std::size_t from = std::min(line.find_first_not_of(" \t", sign + 1), line.size());
    const std::string_view bare = line.substr(from);
    if (!bare.starts_with('"') && !bare.starts_with('\'')) {
      const std::string_view value = trim(bare.substr(0, bare.find(" #")));
      settings.children.push_back(line_setting(name, line.substr(0, from), value, ""));
      continue;
    }
    const std::string_view quoted = text.substr(start + from);
    const std::size_t close = closing_quote(quoted);
    if (close == std::string_view::npos) {
      throw settings_fault(file, std::ranges::count(text.substr(0, start), '\n') + 1,
                           "a quote is not closed");
    }
    settings.children.push_back(line_setting(name, line.substr(0, from + 1),
                                             quoted.substr(1, close - 1), quoted.substr(0, 1)));
    end = std::min(text.find('\n', start + from + close), text.size());
  }
  return settings;
}

std::string write_line_settings(const protocol::ValueTree& settings) {
  std::string text;
  for (const protocol::ValueTree& setting : settings.children) {
    const bool was_read = setting.children.size() == 2;
    text += was_read ? setting.children.front().text : setting.key + "=";
    text += setting.text;
    text += was_read ? setting.children.back().text + "\n" : "\n";
  }
  return text;
}

}  // namespace corral::agent
