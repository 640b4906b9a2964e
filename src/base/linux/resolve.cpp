#include "base/resolve.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/path.h"

namespace corral {

std::optional<ResolvedPath> resolve_at_once(const std::string& path) {
  if (path.find("/..") != std::string::npos) return std::nullopt;
  const Fd file = open_no_links(AT_FDCWD, path, O_PATH);
  struct stat status {};
  if (file && fstat(file.get(), &status) == 0) {
    return ResolvedPath{normalise(path), kind_of_mode(status.st_mode)};
  }
  if (!file && errno == ENOENT) return ResolvedPath{normalise(path), FileKind::Missing};
  return std::nullopt;
}

std::string spelling_on_disk(const std::string& path) {
  return path;
}

}  // namespace corral
