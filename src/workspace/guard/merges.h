#pragma once

// Compares a guarded file with the versions of it that the user had, line by line.

#include <cstddef>
#include <string_view>
#include <vector>

namespace corral::workspace {

// How many lines are in one text and not in the other.
std::size_t lines_apart(std::string_view one, std::string_view other);

// Whether `after` is `before` with some lines taken out.
bool has_no_new_line(std::string_view before, std::string_view after);

// Whether `text` is what a clean merge of two of the versions gives: at each place where the two
// differ it has the whole of one side. It tries the 8 nearest, of up to 1,000 lines.
bool is_clean_merge(std::string_view text, std::vector<std::string_view> versions);

}  // namespace corral::workspace
