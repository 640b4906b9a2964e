#pragma once

// Paths and globs as they are written in a policy.

#include <string>
#include <string_view>
#include <vector>

#include "policy/policy.h"

namespace corral::policy {

// What `~`, a relative path and a base's name stand for. All absolute.
struct Folders {
  std::string home;
  std::string project;
  std::string current;
  std::string config;
};

// Absolute and normalised. A relative path starts at the project, or for a flag at the current
// folder.
std::string expand_path(std::string_view text, const Origin& origin, const Folders& folders);

// One rule, or two for a denial with brackets: they may be a set or part of a name.
std::vector<FileRule> parse_file_rules(Access access, std::string_view text, const Origin& origin,
                                       const Folders& folders);

// How messages name a policy file.
std::string short_name(std::string_view path, const Folders& folders);

}  // namespace corral::policy
