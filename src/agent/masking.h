#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace corral {

struct MaskedText {
  std::string text;
  std::size_t count = 0;
};

// Settings in JSON, TOML or YAML, comments and all, with a placeholder for each value whose name or
// shape is that of a credential. A reference to a variable stays.
MaskedText mask_credentials(std::string_view settings);

}  // namespace corral
