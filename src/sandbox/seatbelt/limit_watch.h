#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "base/event_loop.h"
#include "plan/limits.h"
#include "sandbox/outcome.h"
#include "sandbox/seatbelt/members.h"

namespace corral::sandbox {

// In the command: what the kernel can hold for each process.
void set_rlimits(const plan::Limits& limits, std::size_t others_processes);

// Adds up the members' use ten times a second. macOS has no limit on a tree of processes, and its
// limits on memory cannot be set low enough to matter.
class LimitWatch {
 public:
  struct Events {
    std::function<void(Limit)> over;  // once
    std::function<void(const std::string&)> notice;
  };

  LimitWatch(EventLoop& loop, Members& members, const policy::Resources& limits, bool may_listen,
             Events events);

  // After the command has been reaped.
  void conclude(Outcome& outcome) const;

 private:
  void look();
  void end_servers_beyond_loopback(const std::vector<pid_t>& members) const;

  EventLoop& loop_;
  Members& members_;
  policy::Resources limits_;
  bool may_listen_;
  Events events_;
  Usage usage_;
  std::map<std::pair<pid_t, std::uint64_t>, std::chrono::microseconds> last_cpu_;
  std::chrono::microseconds seen_cpu_{};
  unsigned looks_ = 0;
  EventLoop::Wait next_look_;
  EventLoop::Wait deadline_;
};

}  // namespace corral::sandbox
