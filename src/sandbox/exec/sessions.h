#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <list>
#include <map>

#include "base/channel.h"
#include "base/event_loop.h"
#include "sandbox/exec/request.h"

namespace corral::sandbox {

// A run's sessions, in the process that is their parent. That is one which the sandbox cannot
// signal, so no exit status is lost. It never waits.
class ExecSessions {
 public:
  static constexpr std::size_t kMaxWaiting = 1024;  // one more is refused

  // Has a child of this process call become_exec_session(). If none answers on `birth`, it is asked
  // again with `is_retry`. One request is under way at a time.
  using Start =
      std::function<void(const Channel::Message& request, const Fd& birth, bool is_retry)>;

  // Each message from the supervisor carries a user's link.
  ExecSessions(EventLoop& loop, Channel supervisor, Start start,
               std::function<void()> on_supervisor_gone = {});
  ExecSessions(const ExecSessions&) = delete;
  ExecSessions& operator=(const ExecSessions&) = delete;

  // For each child of this process that has ended.
  void note_end(pid_t child, int wait_status);

 private:
  struct Listener {
    Channel channel;
    EventLoop::Wait readable;
  };

  struct Waiting {
    Channel::Message request;
    Channel lifeline;
    int attempts = 0;
  };

  void admit_link();
  void read_link(std::list<Listener>::iterator link);
  void attempt();
  void read_birth();
  void settle(ExecAnswer answer);
  void read_lifeline(pid_t session);

  EventLoop& loop_;
  Start start_;
  std::function<void()> on_supervisor_gone_;
  Listener supervisor_;
  std::list<Listener> links_;
  std::deque<Waiting> waiting_;
  Fd birth_;  // of the first that waits
  EventLoop::Wait born_;
  EventLoop::Wait patience_;
  std::map<pid_t, Listener> running_;
};

}  // namespace corral::sandbox
