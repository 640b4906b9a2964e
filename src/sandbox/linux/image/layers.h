#pragma once

// Putting an image's layers together.

#include <cstddef>

namespace corral::sandbox {

inline constexpr std::size_t kDeepestImageFolder = 128;

// Moves what is in the folder `layer` into `root`, and carries out its whiteouts. It follows no
// link. Special files and set-id bits go, and the owner may read and write all that stays.
void lay_layer(int layer, int root, std::size_t depth = 0);

}  // namespace corral::sandbox
