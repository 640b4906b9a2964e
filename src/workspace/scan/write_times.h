#pragma once

// The kernel tells an unprivileged process that a file was written, but not by whom. It does count
// what each process writes, so a file from a time when the sandbox wrote nothing is the host's.

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <optional>

#include "sandbox/late_covers.h"

namespace corral::workspace {

class WriteTimes {
 public:
  // `launch` is a time before the command started, in nanoseconds on the clock that stamps files.
  WriteTimes(sandbox::LateCovers& sandbox, std::uint64_t launch)
      : sandbox_(sandbox), last_look_(launch) {}

  static std::uint64_t now();

  // The more often, the more exact the times. It does nothing if that would take much CPU time.
  void look();

  // Only for a new file is it certain that writing it touched a new page.
  bool may_be_the_commands(const struct stat& status, bool is_new);

 private:
  using Periods = std::map<std::uint64_t, std::uint64_t>;  // by its end, the start of each

  void look_now();

  sandbox::LateCovers& sandbox_;
  std::uint64_t last_look_;
  std::uint64_t next_look_ = 0;
  std::optional<sandbox::LateCovers::Written> written_ = sandbox::LateCovers::Written();
  Periods with_new_pages_;
  Periods with_any_write_;
};

}  // namespace corral::workspace
