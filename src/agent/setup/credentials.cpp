#include "agent/setup/credentials.h"

#include <algorithm>
#include <array>

#include "base/letters.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::agent {

bool matches_any_name(std::string_view patterns, std::string_view name) {
  return std::ranges::any_of(split(patterns, ' '), [&](std::string_view pattern) {
    return policy::matches_name(pattern, name);
  });
}

bool is_credential_setting(std::string_view name, std::string_view value) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"token", "secret", "password", "passwd", "passphrase", "pass", "pwd", "auth", "authident",
       "authorization", "credential", "credentials", "cookie", "key", "otp"});
  constexpr auto kSwitches =
      std::to_array<std::string_view>({"", "true", "false", "yes", "no", "on", "off", "0", "1"});
  std::string letters = lowercase(name);
  const bool is_pat = letters.ends_with("_pat") || letters.ends_with(".pat") || letters == "pat" ||
                      name.ends_with("Pat") || name.ends_with("PAT");
  std::erase_if(letters, [](char letter) { return !is_alphanumeric(letter) || is_digit(letter); });
  return std::ranges::count(kSwitches, lowercase(value)) == 0 &&
         (is_pat ||
          std::ranges::any_of(kEndings, [&](auto ending) { return letters.ends_with(ending); }));
}

std::string edit_url_logins(std::string_view text, const LoginEditor& edit) {
  constexpr std::string_view kMark = "://";
  constexpr std::size_t kNone = std::string_view::npos;
  std::string edited;
  for (std::size_t mark = text.find(kMark); mark != kNone; mark = text.find(kMark)) {
    const std::string before = lowercase(text.substr(0, mark));
    const std::string scheme =
        before.substr(before.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
    edited += text.substr(0, mark + kMark.size());
    text.remove_prefix(mark + kMark.size());
    const std::size_t at = text.substr(0, text.find_first_of("/ \t\r\n")).rfind('@');
    if (at == kNone) continue;
    const std::string_view login = text.substr(0, at);
    if (!scheme.starts_with("http") && login.find(':') == kNone) continue;
    text.remove_prefix(at + 1);
    const std::string_view rest = text.substr(0, text.find_first_of(" \t\r\n\"',|"));
    const std::string replacement = edit(login, scheme + std::string(kMark) + std::string(rest));
    if (!replacement.empty()) edited += replacement + "@";
  }
  return edited.append(text);
}

bool remove_url_logins(std::string& text) {
  const std::size_t size = text.size();
  text = edit_url_logins(text, [](std::string_view, const std::string&) { return std::string(); });
  return text.size() != size;
}

}  // namespace corral::agent
