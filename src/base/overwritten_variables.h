#pragma once

#include <set>
#include <string>

namespace corral {

// The names of those that overwrite_variable() has taken a secret out of.
const std::set<std::string>& overwritten_variables();

}  // namespace corral
