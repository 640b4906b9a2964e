#include "git/credentials.h"

#include <algorithm>
#include <array>

#include "base/letters.h"
#include "base/text.h"
#include "git/parsers.h"

namespace corral::git {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool mentions(std::string_view text, std::string_view words) {
  const std::string lower = lowercase(text);
  return std::ranges::any_of(split(words, ' '),
                             [&](std::string_view word) { return lower.find(word) != kNowhere; });
}

// A token may stand in for a user's name. Names have no such long run of letters and digits.
bool holds_token(std::string_view text) {
  constexpr std::size_t kShortestToken = 20;
  for (const auto* start = text.begin(); start != text.end();) {
    const auto* end = std::find_if_not(start, text.end(), is_alphanumeric);
    if (static_cast<std::size_t>(end - start) >= kShortestToken &&
        (std::any_of(start, end, is_digit) || std::count_if(start, end, is_capital) > 5)) {
      return true;
    }
    start = end == text.end() ? end : end + 1;
  }
  return text.find("glpat-") != kNowhere;
}

std::string without_url_logins(std::string_view line) {
  constexpr std::string_view kMark = "://";
  std::string kept;
  for (std::size_t mark = line.find(kMark); mark != kNowhere; mark = line.find(kMark)) {
    kept += line.substr(0, mark + kMark.size());
    line.remove_prefix(mark + kMark.size());
    const std::size_t at = line.substr(0, line.find_first_of("/ \t")).rfind('@');
    if (at == kNowhere) continue;
    const std::string_view login = line.substr(0, at);
    if (login.find(':') == kNowhere && !holds_token(login)) continue;
    // Quotes may open or close anywhere in a value, and must stay paired.
    std::size_t quotes = 0;
    for (std::size_t index = 0; index < login.size(); ++index) {
      if (login[index] == '"') ++quotes;
      if (login[index] == '\\') ++index;
    }
    kept.append(quotes % 2, '"');
    line.remove_prefix(at + 1);
  }
  return kept.append(line);
}

// As in `!echo password=abc`. One that reads it from a variable or a program holds none.
bool spells_out_password(std::string_view helper) {
  constexpr std::string_view kMark = "password=";
  const std::size_t mark = helper.find(kMark);
  if (mark == kNowhere) return false;
  const std::size_t value = helper.find_first_not_of("\\\"'", mark + kMark.size());
  return value != kNowhere && helper[value] != '$' && helper[value] != '`';
}

bool is_credential_setting(std::string_view key, std::string_view value) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"password", "pass", "passwd", "token", "secret", "apikey", "api-key"});
  constexpr auto kSwitches = std::to_array<std::string_view>({"", "true", "false", "yes", "no"});
  if (key == "extraheader") {
    return mentions(value.substr(0, value.find(':')), "auth token cookie key secret");
  }
  if (key == "helper") {
    const bool is_script = value.starts_with('!') || value.starts_with("\"!");
    return spells_out_password(value) || (is_script && holds_token(value));
  }
  // git takes a proxy with no scheme too.
  if (key == "proxy" && value.find("://") == kNowhere) {
    return value.find('@') != kNowhere && value.find(':') < value.find('@');
  }
  if (key == "username") return holds_token(value);
  return key != "askpass" && std::ranges::count(kSwitches, lowercase(value)) == 0 &&
         std::ranges::any_of(kEndings,
                             [&](std::string_view ending) { return key.ends_with(ending); });
}

// Where the key begins, also after a section's header or in a line that is commented out.
std::size_t start_of_key(std::string_view line) {
  std::size_t at = line.find_first_not_of(" \t#;\xef\xbb\xbf");
  if (at == kNowhere || line[at] != '[') return at;
  for (bool is_quoted = false; at < line.size() && (is_quoted || line[at] != ']'); ++at) {
    if (line[at] == '"') is_quoted = !is_quoted;
    if (line[at] == '\\') ++at;
  }
  return line.find_first_not_of(" \t", at + 1);
}

// Without its line end. A backslash carries a value on to the next line.
std::string_view first_logical_line(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && text[at] != '\n' && !text.substr(at).starts_with("\r\n")) {
    if (text[at] == '\\') at += text.substr(at + 1).starts_with("\r\n") ? 2 : 1;
    ++at;
  }
  return text.substr(0, at);
}

std::string line_without_credentials(std::string_view line) {
  const std::size_t key = start_of_key(line);
  const std::size_t equals = line.find('=', key);
  const bool is_dropped =
      equals != kNowhere && is_credential_setting(lowercase(trim(line.substr(key, equals - key))),
                                                  trim(line.substr(equals + 1)));
  return without_url_logins(is_dropped ? line.substr(0, key) : line);
}

}  // namespace

std::string without_credentials(std::string_view config_text) {
  return kRemoveCredentials(config_text);
}

std::string remove_credentials(std::string_view config_text) {
  std::string kept;
  while (!config_text.empty()) {
    const std::string_view line = first_logical_line(config_text);
    const std::string clean = line_without_credentials(line);
    kept += clean;
    kept.append(std::ranges::count(line, '\n') - std::ranges::count(clean, '\n'), '\n');
    config_text.remove_prefix(line.size());
    const std::string_view end = config_text.substr(0, config_text.find('\n') + 1);
    kept += end;
    config_text.remove_prefix(end.size());
  }
  return kept;
}

}  // namespace corral::git
