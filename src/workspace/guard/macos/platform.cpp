// Seatbelt has no private copies, so only what follows a renamed project and dates a restart is
// needed here.

#include "workspace/guard/platform.h"

#include <fcntl.h>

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

bool host_git_is_at_work(const std::vector<std::string>& /*folders*/) {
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
