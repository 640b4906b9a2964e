#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace corral {

// The git and file tools that PATH leads to, with the git that git itself starts. A script, or
// one program with many names, is passed over. The paths hold no link.
std::vector<std::string> find_helped_programs(std::string_view search_path);

}  // namespace corral
