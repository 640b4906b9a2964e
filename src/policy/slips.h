#pragma once

// A denial that names nothing protects nothing. Most such rules are for a file that is yet to come,
// but some are slips of the pen, which are told from them here.

#include <functional>
#include <string>
#include <string_view>

#include "policy/paths.h"
#include "policy/policy.h"

namespace corral::policy {

struct PathLookup {
  std::function<bool(const std::string& path)> exists;  // also if that cannot be known
  std::function<bool(const std::string& path)> is_file;
  // The path of the host's that looks like this one in each of its names, or else "".
  std::function<std::string(const std::string& path)> in_other_spelling;
};

// Whether two names differ only in letter case, or in that one has its accents as marks of their
// own, as names from a Mac may.
bool looks_the_same(std::string_view one, std::string_view other);

// Throws, with the fix, if the rule is a denial that was most likely meant to name something else.
void refuse_slip(const FileRule& rule, const Folders& folders, const PathLookup& lookup);

}  // namespace corral::policy
