#pragma once

// For text that one process hands to another, which a pipe would make it wait with.

#include <cstddef>
#include <string>

#include "base/fd.h"

namespace corral::sandbox {

Fd make_unnamed_file();

// Up to `limit` bytes from `start` on. It leaves the writer's position as it is.
std::string read_unnamed_file(const Fd& file, std::size_t limit, std::size_t start = 0);

}  // namespace corral::sandbox
