#include "workspace/stage/project_identity.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "workspace/entry.h"
#include "workspace/file_system.h"

namespace corral {

std::string identity_of_folder(const std::string& path) {
  const Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::uint64_t born = folder ? birth_time(folder.get()) : 0;
  return born == 0 ? "" : fmt::format("{}-{}", entry_in(folder.get(), "").inode, born);
}

}  // namespace corral
