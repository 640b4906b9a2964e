#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/resolved_path.h"

namespace corral {

FileKind kind_of_mode(mode_t mode);

// `path` if it is absolute. It is not normalised, as a ".." may follow a link.
std::string path_from(std::string_view folder, std::string_view path);

// Follows an absolute path as the kernel would, and notes each link on the way.
ResolvedPath resolve(const std::string& path);

// Each platform implements the rest.

// A path in one lookup, if it holds no link and the platform has such a call.
std::optional<ResolvedPath> resolve_at_once(const std::string& path);

// A path that holds no link, with what exists of it in the letter case that it has on disk.
std::string spelling_on_disk(const std::string& path);

}  // namespace corral
