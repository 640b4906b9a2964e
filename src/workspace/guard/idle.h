#pragma once

// The times at which no process of the sandbox ran. What changed then was changed by the host.

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "base/fd.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {

class IdlePeriods {
 public:
  using Clock = std::chrono::steady_clock;

  void watch(Fd sandbox_proc);
  // For a run that was killed at that time, before its sweep touches any file.
  void note_end(FileMoment ended);
  // Just after the guard has touched the project. That gives a new time to the command's files.
  void note_own_change();

  // Takes a sample if one is due, and says when the next is.
  Clock::time_point tend();

  // Any thread may call it.
  void sample_now();

  // Whether a change with this time was made in such a period. The file must have been read first.
  bool contain(FileMoment changed);

 private:
  void check_clock();
  void sample();
  void end_period();

  std::mutex mutex_;
  Fd proc_;
  std::optional<RunTimes> times_;
  FileMoment since_ = 0;  // when `times_` was first seen
  FileMoment until_ = 0;  // and last
  std::deque<std::pair<FileMoment, FileMoment>> earlier_;
  std::pair<FileMoment, Clock::time_point> last_reading_{current_moment(), Clock::now()};
  FileMoment date_before_step_ = 0;
  Clock::time_point began_ = Clock::now();
  Clock::time_point next_sample_;
};

}  // namespace corral::workspace
