#pragma once

// profiles/guarded.list, asked by name. Nothing here looks at the disk.

#include <string>
#include <string_view>
#include <vector>

namespace corral::host {

// Whether the host runs or obeys the file at this project-relative path, at any depth and in any
// letter case. What only a link or git's config leads to is not known by its name.
bool is_guarded(std::string_view relative_path);

// The entries that begin with `prefix`, such as "./" or "~/", without it.
std::vector<std::string_view> guarded_entries(std::string_view prefix);

// The name as a file system that ignores letter case compares it with ASCII.
std::string fold_case(std::string_view name);

bool is_policy_name(std::string_view name);

// Such as node_modules.
bool is_dependency_folder(std::string_view name);

}  // namespace corral::host
