#pragma once

#include <span>
#include <string_view>

namespace corral {

// A file from profiles/ that corral_embed() built into the binary.
struct EmbeddedFile {
  std::string_view name;  // without its folder and extension
  std::string_view text;
};

}  // namespace corral
