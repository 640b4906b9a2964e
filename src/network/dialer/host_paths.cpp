#include "network/dialer/host_paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"

namespace corral::network {

std::string real_path_of(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  return realpath(path.c_str(), buffer.data()) == nullptr ? "" : buffer.data();
}

std::string find_program(std::string_view name, std::string_view search_path) {
  for (const std::string_view folder : split(search_path, ':')) {
    if (!folder.starts_with('/')) continue;
    std::string path = join_path(folder, name);
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) continue;
    if (S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0) return path;
    throw_if_shortage("look at", path);  // or another program of that name would be taken
  }
  return {};
}

}  // namespace corral::network
