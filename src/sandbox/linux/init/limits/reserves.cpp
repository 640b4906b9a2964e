#include "sandbox/linux/init/limits/reserves.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <map>

#include "base/error.h"
#include "base/files.h"
#include "sandbox/linux/init/limits/meters.h"

namespace corral::sandbox {

std::list<ReserveWatch> watch_reserves(EventLoop& loop, const std::vector<WritablePlace>& locations,
                                       std::optional<std::uint64_t> asked, const Proc& proc,
                                       const Fd& reaped_io, const std::function<void()>& over) {
  struct FileSystem {
    std::string path;
    std::vector<Fd> roots;
  };
  std::map<dev_t, FileSystem> file_systems;
  for (const WritablePlace& place : locations) {
    Fd root(open(place.inside.c_str(), O_PATH | O_CLOEXEC));
    struct stat status {};
    struct statvfs system {};
    if (!root || fstat(root.get(), &status) < 0 || fstatvfs(root.get(), &system) < 0) {
      // A mount within a grant may be covered, closed to this user, or cut off from its server.
      if (errno != ENOMEM && errno != EMFILE) continue;
      throw_errno("watch the free space of", place.inside);
    }
    if ((system.f_flag & ST_RDONLY) != 0) continue;
    FileSystem& found = file_systems[status.st_dev];
    if (found.roots.empty()) found.path = place.inside;
    found.roots.push_back(std::move(root));
  }
  std::list<ReserveWatch> watches;
  for (auto& [device, found] : file_systems) {
    ReserveWatch::Place place{found.path, duplicate(found.roots.front().get())};
    watches.emplace_back(loop, std::move(place), asked,
                         make_write_meter(proc, reaped_io, std::move(found.roots)), over);
  }
  return watches;
}

}  // namespace corral::sandbox
