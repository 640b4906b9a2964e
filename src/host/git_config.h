#pragma once

// git's configuration format, read without running git.

#include <string>
#include <string_view>
#include <vector>

namespace corral {

inline constexpr std::size_t kMaxGitFileBytes = 1 << 20;

struct GitSetting {
  std::string section;  // lower case
  std::string subsection;
  std::string key;  // lower case
  std::string value;
};

// The settings in order. It passes over a line that it cannot read.
std::vector<GitSetting> parse_git_config(std::string_view text);

std::string format_git_setting(const GitSetting& setting);

}  // namespace corral
