#pragma once

#include <optional>

#include "plan/launch_spec.h"
#include "sandbox/exec/sessions.h"
#include "sandbox/linux/command/spawner.h"
#include "sandbox/linux/init/limits/limiter.h"

namespace corral::sandbox {

// init's part in `corral exec`: it keeps the sessions, and has the spawner make each. If the
// sandbox has killed or spoilt the spawner, init starts another, which sets every lock afresh.
class ExecService {
 public:
  struct Setup {
    const plan::LaunchSpec& spec;
    const Fd& landlock_rules;
    const Channel& supervisor;  // is sent each new seccomp listener
    Limiter& limiter;
  };

  // Once the command's process has left the first spawner at the other end of `spawner`.
  ExecService(EventLoop& loop, Setup setup, Channel links, Channel spawner);

  // For each child of init's that has ended.
  void note_end(pid_t child, int wait_status);

 private:
  void start(const Channel::Message& request, const Fd& birth, bool is_retry);
  void replace_spawner();
  void await_spawner();
  [[noreturn]] void become_later_spawner(const Channel& init) const;

  EventLoop& loop_;
  Setup setup_;
  Channel spawner_;
  std::optional<SpawnerState> first_;
  pid_t pid_ = 0;
  Channel::Message next_;  // while a new spawner sets its locks
  EventLoop::Wait ready_;
  ExecSessions sessions_;
};

}  // namespace corral::sandbox
