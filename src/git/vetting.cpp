#include "git/vetting.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "base/text.h"

namespace corral::git {
namespace {

bool is_plain_word(std::string_view value) {
  return lowercase(value).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") ==
         std::string::npos;
}

// git runs git-remote-NAME for "NAME::" and for a scheme that it does not know.
bool is_plain_address(std::string_view value) {
  constexpr std::array<std::string_view, 6> kSchemes = {"https", "http", "ssh",
                                                        "git",   "file", "git+ssh"};
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7f; };
  if (value.starts_with('-') || std::ranges::any_of(value, is_control)) return false;
  if (value.starts_with("file:") && value.find('%') != std::string_view::npos) return false;
  const std::size_t colon = value.find(':');
  if (colon == std::string_view::npos || value.find('/') < colon) return true;  // a path
  std::string_view host = value.substr(0, colon);
  const std::string_view rest = value.substr(colon);
  if (rest.starts_with("://")) {
    if (std::ranges::count(kSchemes, host) == 0) return false;
    if (host.starts_with("http")) return true;
    host = rest.substr(3, rest.find('/', 3) - 3);
  }
  // ssh may hand the user and the host to a ProxyCommand's shell.
  return !rest.starts_with("::") && host.find_first_of("`$;&|<>(){}'\"\\% ") == host.npos;
}

}  // namespace

bool is_harmless(const GitSetting& setting) {
  static const std::vector<std::string_view> kAllowed = [] {
    std::vector<std::string_view> lines = built_in_list("git-project-settings");
    for (const std::string_view line : built_in_list("git-settings")) lines.push_back(line);
    return lines;
  }();
  const std::string name = setting.name();
  return std::ranges::any_of(kAllowed, [&](std::string_view line) {
    if (!line.starts_with(setting.section)) return false;
    const std::string pattern(line.substr(0, line.find(' ')));
    if (fnmatch(pattern.c_str(), name.c_str(), 0) != 0) return false;
    if (line.ends_with(" url")) return is_plain_address(setting.value);
    if (line.ends_with(" false")) return setting.value == "false";
    return !line.ends_with(" word") || is_plain_word(setting.value);
  });
}

bool steers_a_push(const GitSetting& setting) {
  const bool is_address = setting.key.ends_with("url") ||
                          ((setting.key.ends_with("remote") || setting.key == "pushdefault") &&
                           setting.value.find_first_of(":/") != std::string::npos);
  return is_address ||
         (setting.section == "remote" && (setting.key == "mirror" || setting.key == "push"));
}

std::string name_settings(const std::vector<GitSetting>& settings) {
  constexpr std::size_t kMostNamed = 4;
  constexpr std::size_t kLongestName = 80;
  std::vector<std::string> names;
  for (const GitSetting& setting : settings) {
    std::string name = setting.name().substr(0, kLongestName);
    if (std::ranges::count(names, name) > 0) continue;
    if (names.size() == kMostNamed) return join(names, ", ") + " and more";
    names.push_back(std::move(name));
  }
  return join(names, ", ");
}

}  // namespace corral::git
