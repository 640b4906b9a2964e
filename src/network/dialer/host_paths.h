#pragma once

#include <string>
#include <string_view>

namespace corral::network {

// The path with no link in it. Empty if nothing is there.
std::string real_path_of(const std::string& path);

// The first program of that name in the absolute folders of a PATH. Empty if there is none.
std::string find_program(std::string_view name, std::string_view search_path);

}  // namespace corral::network
