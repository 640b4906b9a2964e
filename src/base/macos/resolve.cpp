#include "base/resolve.h"

#include <sys/attr.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdint>

#include "base/path.h"

namespace corral {

std::optional<ResolvedPath> resolve_at_once(const std::string& /*path*/) {
  return std::nullopt;  // opening a path here can wake a device, or ask the user for consent
}

// The full path also leaves out /System/Volumes/Data, as Seatbelt's names do.
std::string spelling_on_disk(const std::string& path) {
  attrlist wanted{.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_FULLPATH};
  struct {
    std::uint32_t size;
    attrreference_t where;
    std::array<char, PATH_MAX> text;
  } answer{};
  if (getattrlist(path.c_str(), &wanted, &answer, sizeof answer - 1, FSOPT_NOFOLLOW) == 0) {
    return reinterpret_cast<const char*>(&answer.where) + answer.where.attr_dataoffset;
  }
  if (path == "/") return path;
  return join_path(spelling_on_disk(std::string(parent_of(path))), name_of(path));
}

}  // namespace corral
