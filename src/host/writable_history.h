#pragma once

// What sandboxes have been able to write. A link found there may be theirs, even years later.

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace corral::host {

std::vector<std::string> read_writable_history(const std::string& state);

bool was_writable(const std::vector<std::string>& history, std::string_view path);

// Adds those of `paths` that it does not cover yet.
void extend_writable_history(const std::string& state, const std::vector<std::string>& paths);

// For folders that have been deleted, with any links that were in them.
void shorten_writable_history(const std::string& state, const std::set<std::string>& deleted);

}  // namespace corral::host
