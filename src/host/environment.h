#pragma once

#include <map>
#include <string>

namespace corral::host {

using Environment = std::map<std::string, std::string>;

Environment host_environment();

}  // namespace corral::host
