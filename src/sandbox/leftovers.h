#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/event_loop.h"
#include "sandbox/outcome.h"

namespace corral::sandbox {

struct NamedProcess {
  pid_t pid = 0;
  std::string name;
};

// Gives the processes that outlive the command time to finish, as the `tee` of `exec > >(tee log)`
// needs, and then sends them SIGTERM. Its owner kills whatever is left after that.
class LeftoverWait {
 public:
  using List = std::function<std::vector<NamedProcess>()>;

  // `done` is called once, when none is left or the time is up: at once, if there are none.
  LeftoverWait(EventLoop& loop, List list, std::function<void(const Leftovers&)> done);
  LeftoverWait(const LeftoverWait&) = delete;
  LeftoverWait& operator=(const LeftoverWait&) = delete;

  void cut_short();

 private:
  void look();
  void note(const std::vector<NamedProcess>& left);

  EventLoop& loop_;
  List list_;
  std::function<void(const Leftovers&)> done_;
  EventLoop::Clock::time_point start_ = EventLoop::Clock::now();
  std::chrono::milliseconds pause_{1};
  Leftovers ended_;
  EventLoop::Wait next_look_;
};

// Whether the user who sends corral this signal wants the run to be over.
bool is_ending_signal(int number);

Error explain_leftovers(const Leftovers& ended);

}  // namespace corral::sandbox
