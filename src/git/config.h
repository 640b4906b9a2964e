#pragma once

// git's configuration format, read without running git. A worker does the parsing.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace corral::git {

inline constexpr std::size_t kMaxGitFileBytes = 1 << 20;

struct GitSetting {
  std::string section;  // lower case
  std::string subsection;
  std::string key;  // lower case
  std::string value;

  [[nodiscard]] std::string name() const;  // as `git config` spells it
  bool operator==(const GitSetting&) const = default;
};

// The settings in order. It passes over a line that it cannot read.
std::vector<GitSetting> parse_git_config(std::string_view text);

// Nothing unless every line is one that git is known to read in the same way.
std::optional<std::vector<GitSetting>> parse_git_config_strictly(std::string_view text);

// The text less the settings of those names. Its comments stay.
std::string without_git_settings(std::string_view text, const std::set<std::string>& names);

std::string format_git_setting(const GitSetting& setting);

}  // namespace corral::git
