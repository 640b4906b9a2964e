#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace corral::host {

struct HelpedProgram {
  std::string path;       // with no link in it
  bool is_first = false;  // PATH finds it before any other of its name
};

inline constexpr std::string_view kHelpedPrograms =
    "git find install ln mv patch perl rm rsync sed tar";

// The git and file tools that PATH leads to, with the git that git itself starts. A script, or
// one program with many names, is passed over. The paths hold no link.
std::vector<HelpedProgram> find_helped_programs(std::string_view search_path);

}  // namespace corral::host
