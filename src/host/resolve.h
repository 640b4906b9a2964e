#pragma once

#include <sys/types.h>

#include <string>

#include <string_view>
#include "plan/resolved_path.h"

namespace corral {

FileKind kind_of_mode(mode_t mode);

// `path` if it is absolute. It is not normalised, as a ".." may follow a link.
std::string path_from(std::string_view folder, std::string_view path);

// Follows an absolute path as the kernel would, and notes each link on the way.
ResolvedPath resolve(const std::string& path);

}  // namespace corral
