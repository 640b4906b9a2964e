#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace corral {

// Returns how many it replaced. An empty `from` matches nothing.
std::size_t replace_all(std::string& text, std::string_view from, std::string_view to);

// For a terminal in raw mode, where a line feed alone does not return the cursor.
std::string with_carriage_returns(std::string_view text);

}  // namespace corral
