#pragma once

#include <string_view>
#include <vector>

namespace corral {

// The lines of profiles/NAME.list, less comments.
std::vector<std::string_view> built_in_list(std::string_view name);

}  // namespace corral
