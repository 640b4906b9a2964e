#pragma once

// A denial that names nothing protects nothing. Most such rules are for a file that is yet to come,
// but some are slips of the pen, which are told from them here.

#include <functional>
#include <string>

#include "policy/paths.h"
#include "policy/policy.h"

namespace corral {

struct PathLookup {
  std::function<bool(const std::string& path)> exists;  // also if that cannot be known
  std::function<bool(const std::string& path)> is_file;
  // The path of the host's that differs from this one only in its letter case, or else "".
  std::function<std::string(const std::string& path)> in_other_case;
};

// Throws, with the fix, if the rule is a denial that was most likely meant to name something else.
void refuse_slip(const FileRule& rule, const Folders& folders, const PathLookup& lookup);

}  // namespace corral
