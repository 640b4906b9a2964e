// Seatbelt has no private copies, so nothing that serves them is needed here.

#include "workspace/guard/platform.h"

#include <fcntl.h>
#include <sys/attr.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <ctime>

namespace corral::workspace {

std::string current_path_of(int folder) {
  std::array<char, PATH_MAX> path{};
  return fcntl(folder, F_GETPATH, path.data()) == 0 ? path.data() : "";
}

bool exchange_entries(int /*folder*/, const std::string& /*name*/, int /*other_folder*/,
                      const std::string& /*other_name*/) {
  errno = ENOTSUP;
  return false;
}

bool keep_others_out(int /*file*/) {
  return true;
}

void clear_lock_flags(int folder, const std::string& name) {
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return;
  std::uint32_t flags = status.st_flags & ~(UF_IMMUTABLE | UF_APPEND);
  if (flags == status.st_flags) return;
  attrlist changed{.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_FLAGS};
  setattrlistat(folder, name.c_str(), &changed, &flags, sizeof flags, FSOPT_NOFOLLOW);
}

bool host_git_is_at_work(const std::vector<std::string>& /*folders*/, bool /*counts_commits*/) {
  return false;
}

std::optional<RunTimes> read_run_times(int /*sandbox_proc*/) {
  return std::nullopt;
}

// Here this clock goes on while the machine sleeps.
FileMoment boot_time() {
  timespec up{};
  clock_gettime(CLOCK_MONOTONIC, &up);
  return current_moment() - moment_of(up);
}

}  // namespace corral::workspace
