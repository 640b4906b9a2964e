#pragma once

#include <string_view>

namespace corral::policy {

// Whether the text has `*`, `?` or `[`.
bool is_glob(std::string_view text);

// One name against `*`, `?`, `[set]` and `\` escapes. `*` matches a leading dot too.
bool matches_name(std::string_view pattern, std::string_view name);

// A relative path against a pattern in which `**` stands for any number of folders, or none.
bool matches_path(std::string_view pattern, std::string_view path);

// Whether the pattern could match something within this folder, which is a relative path too.
bool may_match_within(std::string_view pattern, std::string_view folder);

}  // namespace corral::policy
