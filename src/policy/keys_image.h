#pragma once

// The key `image`. Its value is kept as an absolute path, as skopeo spells any other source, or as
// "devcontainer".

#include <string>
#include <string_view>

#include "policy/key.h"

namespace corral::policy {

inline constexpr std::string_view kDevContainer = "devcontainer";
inline constexpr std::string_view kRegistryTransport = "docker://";

KeyReader read_image;

// "node:22" gives "docker://docker.io/library/node:22". Throws unless it names a registry's image.
std::string registry_reference(std::string_view text, const Origin& origin);

// The host and any port, of what that gives.
std::string_view registry_of(std::string_view reference);

}  // namespace corral::policy
