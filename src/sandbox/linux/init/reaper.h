#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "base/event_loop.h"
#include "sandbox/leftovers.h"
#include "sandbox/linux/init/limits/limiter.h"
#include "sandbox/linux/messages.h"

namespace corral::sandbox {

// init's work while the command runs: it reaps, passes on signals and serves the supervisor.
class Reaper {
 public:
  Reaper(EventLoop& loop, const InitLink& supervisor, Limiter& limiter);

  // Runs the loop until the command has ended, and what it left has had its time to finish. With
  // 0 for the command, a signal goes to every process, and one that asks for an end ends the run.
  Outcome wait_for(pid_t command);

  void on_child_end(std::function<void(pid_t, int wait_status)> handler) {
    on_child_end_ = std::move(handler);
  }

  void end_over(Limit limit);

  void on_grant(std::function<void(InitMessage)> serve) { serve_grant_ = std::move(serve); }

 private:
  void read_signal();
  void obey(int signal);
  void pass_on(int number) const;
  void command_ended(const Outcome& outcome);
  void serve_request() const;
  void serve_terminal() const;
  void end(const Outcome& outcome);

  EventLoop& loop_;
  const InitLink& supervisor_;
  Limiter& limiter_;
  std::function<void(pid_t, int)> on_child_end_;
  std::function<void(InitMessage)> serve_grant_;
  Fd signals_;
  pid_t command_ = 0;
  bool was_killed_ = false;
  std::optional<LeftoverWait> leftovers_;
  std::optional<Outcome> outcome_;
};

void kill_and_reap_all();

}  // namespace corral::sandbox
