#pragma once

// Where the credentials lie in a file's text, and that text with placeholders for them.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/scan/file_roles.h"

namespace corral::workspace {

inline constexpr std::string_view kMaskPlaceholder = "masked-by-corral";

struct TextSpan {
  std::size_t from = 0;
  std::size_t to = 0;
  bool needs_quotes = false;  // it is a number, where text has them

  auto operator<=>(const TextSpan&) const = default;
};

// In order, and apart from each other. The role is neither Keys nor GitConfig.
std::vector<TextSpan> find_credentials(std::string_view text, FileRole role);

std::string with_placeholders(std::string_view text, const std::vector<TextSpan>& spans);

}  // namespace corral::workspace
