#pragma once

#include <string_view>

#include "base/event_loop.h"
#include "sandbox/linux/redirect/rules.h"

namespace corral::sandbox {

// The supervisor's side of rules.h. It lets each queued connection go on or has it reset, and
// accepts those that are redirected.
class Redirector {
 public:
  Redirector(RedirectSockets sockets, Fd listener, bool has_nat, EventLoop& loop, Egress& egress);
  Redirector(const Redirector&) = delete;
  Redirector& operator=(const Redirector&) = delete;
  ~Redirector() = default;

  // Serves what is waiting now, as the command's last connections may be.
  void serve_waiting();

  // Keeps a socket of the supervisor's from being redirected. False if it cannot.
  static bool exempt(const Fd& socket);

 private:
  void open_way_out();
  bool lets_out(std::string_view packet);
  void judge_queued();
  void watch_listener();
  void accept_waiting();

  RedirectSockets sockets_;
  Fd listener_;
  bool has_nat_;
  bool listens_ = false;
  bool has_complained_ = false;
  EventLoop& loop_;
  Egress& egress_;
  EventLoop::Wait queued_;
  EventLoop::Wait accepting_;
};

}  // namespace corral::sandbox
