#include "host/git_config.h"

#include <algorithm>

#include "base/text.h"

namespace corral {
namespace {

void skip_line(std::string_view& text) {
  text.remove_prefix(std::min(text.find('\n'), text.size()));
}

char take_letter(std::string_view& text) {
  if (text.starts_with("\r\n")) text.remove_prefix(1);
  if (text.empty()) return '\n';
  const char letter = text.front();
  text.remove_prefix(1);
  return letter;
}

// After the "[".
void read_header(std::string_view& text, GitSetting& place) {
  place = {};
  bool quoted = false;
  for (char letter = take_letter(text); letter != '\n'; letter = take_letter(text)) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (quoted) {
      place.subsection += letter == '\\' ? take_letter(text) : letter;
    } else if (letter == ']') {
      break;
    } else {
      place.section += letter;
    }
  }
  place.section = lowercase(trim(place.section));
}

std::string_view unescape(char letter) {
  switch (letter) {
    case 'n':
      return "\n";
    case 't':
      return "\t";
    case 'b':
      return "\b";
    case '"':
      return "\"";
    case '\\':
      return "\\";
    default:
      return "";  // the line goes on
  }
}

// After the "=".
std::string read_value(std::string_view& text) {
  std::string value;
  std::string spaces;
  bool quoted = false;
  for (char letter = take_letter(text); letter != '\n'; letter = take_letter(text)) {
    if (!quoted && (letter == '#' || letter == ';')) {
      skip_line(text);
    } else if (!quoted && (letter == ' ' || letter == '\t')) {
      if (!value.empty()) spaces += letter;
    } else {
      value += spaces;
      spaces.clear();
      if (letter == '"') {
        quoted = !quoted;
      } else if (letter == '\\') {
        value += unescape(take_letter(text));
      } else {
        value += letter;
      }
    }
  }
  return value;
}

std::string git_quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '\n' || letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + "\"";
}

}  // namespace

std::vector<GitSetting> parse_git_config(std::string_view text) {
  constexpr std::string_view kKeyLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<GitSetting> settings;
  GitSetting place;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.empty()) return settings;
    if (text.front() == '[') {
      text.remove_prefix(1);
      read_header(text, place);
      continue;
    }
    place.key = lowercase(text.substr(0, text.find_first_not_of(kKeyLetters)));
    text.remove_prefix(std::min(text.find_first_not_of(" \t", place.key.size()), text.size()));
    if (text.starts_with('=')) {
      text.remove_prefix(1);
      place.value = read_value(text);
    } else {
      place.value = "true";
      skip_line(text);
    }
    if (!place.key.empty()) settings.push_back(place);
  }
}

std::string format_git_setting(const GitSetting& setting) {
  const std::string subsection =
      setting.subsection.empty() ? "" : " " + git_quote(setting.subsection);
  return "[" + setting.section + subsection + "]\n\t" + setting.key + " = " +
         git_quote(setting.value) + "\n";
}

}  // namespace corral
