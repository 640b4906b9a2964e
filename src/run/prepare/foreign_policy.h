#pragma once

#include <string>

namespace corral::run {

// Whether this is an egg.yaml or egg.yml of another tool, such as nest.land or Pterodactyl: it has
// a `name`, which no policy has, and no key that is or resembles a policy's.
bool is_another_tools_file(const std::string& path);

}  // namespace corral::run
