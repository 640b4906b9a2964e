#pragma once

#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "base/event_loop.h"
#include "sandbox/linux/launcher/dispatch/call.h"
#include "sandbox/linux/launcher/dispatch/stall_guard.h"

namespace corral::sandbox {

// A process can have only one seccomp listener, so every call that the supervisor helps with comes
// through here. It never waits: a call that would is parked, and tried again.
class Dispatcher {
 public:
  using Handlers = std::map<int, std::function<Reply(const Call&)>>;  // by system call

  static constexpr std::size_t kMaxParked = 1024;  // one more fails with ENOBUFS

  Dispatcher(Fd listener, EventLoop& loop, Handlers handlers);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  // For a wait outside the loop, during which calls must still be served.
  void serve_until_readable(int fd);

  // Whether every process under its filter has gone.
  [[nodiscard]] bool is_deserted() const;

 private:
  struct Parked {
    Call call;
    std::function<Reply()> retry;
    std::int64_t so_far = 0;
    EventLoop::Wait writable;
    EventLoop::Wait timer;
  };

  void receive();
  void attempt(const Call& call, const std::function<Reply()>& handler, std::int64_t so_far = 0);
  void park(const Call& call, Reply reply);
  void resume(std::uint64_t id);
  void give_up_on(const Parked& parked);
  void answer(const Call& call, const Reply& reply);

  Fd listener_;
  EventLoop& loop_;
  Handlers handlers_;
  StallGuard guard_;
  std::map<std::uint64_t, Parked> parked_;
  // Before Linux 5.19 a signal restarts a call that has been carried out. It gets the same result.
  std::deque<std::pair<Call, std::int64_t>> undelivered_;
  EventLoop::Wait readable_;
};

}  // namespace corral::sandbox
