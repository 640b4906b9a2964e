#pragma once

#include <string>
#include <vector>

namespace corral::host {

inline constexpr const char* kSudoProgram = "/usr/local/bin/sudo";

struct SudoFacts {
  bool host_has_program = false;
  std::vector<std::string> mount_points;  // found only under --sudo
};

SudoFacts find_sudo_facts(bool is_on);

}  // namespace corral::host
