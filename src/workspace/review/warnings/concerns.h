#pragma once

// What a reviewer should look at twice. These are hints: a careful attacker avoids them all.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/review/warnings/holds.h"

namespace corral::workspace {

struct Concern {
  std::string path;
  std::size_t line = 0;  // 0: the file as a whole
  std::string kind;      // for JSON
  std::string text;      // hostile in part

  [[nodiscard]] std::string place() const;  // "path:line"
};

// In the lines that `after` has and `before` has not. At most one of each kind.
std::vector<Concern> find_concerns(const std::string& path, const FileVersion& before,
                                   const FileVersion& after);

// Whether the text could command a terminal, or read otherwise than it runs.
bool has_deceptive_characters(std::string_view text);

}  // namespace corral::workspace
