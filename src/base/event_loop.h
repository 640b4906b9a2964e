#pragma once

#include <poll.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fd.h"

namespace corral {

// Waits for descriptors and timers on one thread. Handlers must not block.
class EventLoop {
 public:
  using Clock = std::chrono::steady_clock;
  using Handler = std::function<void()>;

  // Dropping it ends the wait, even from within its own handler. It must not outlive the loop.
  class [[nodiscard]] Wait {
   public:
    Wait() = default;
    Wait(EventLoop& loop, std::uint64_t id) : loop_(&loop), id_(id) {}
    Wait(Wait&& other) noexcept : loop_(std::exchange(other.loop_, nullptr)), id_(other.id_) {}
    Wait& operator=(Wait&& other) noexcept;
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { cancel(); }
    void cancel();

   private:
    EventLoop* loop_ = nullptr;
    std::uint64_t id_ = 0;
  };

  EventLoop();

  // The handler runs whenever the descriptor is ready, hung up or in error.
  Wait on_readable(int fd, Handler handler) { return add({fd, POLLIN}, std::move(handler)); }
  Wait on_writable(int fd, Handler handler) { return add({fd, POLLOUT}, std::move(handler)); }
  // The handler runs once.
  Wait after(Clock::duration delay, Handler handler) {
    return add({-1, 0, Clock::now() + delay}, std::move(handler));
  }

  // Runs the handler on the loop's thread. The only call that another thread may make.
  void post(Handler handler);

  // Runs until stop(). An exception from a handler passes through.
  void run();
  void stop() { stopped_ = true; }

 private:
  struct Entry {
    int fd = -1;
    short events = 0;
    Clock::time_point due = Clock::time_point::max();
    std::shared_ptr<Handler> handler;
  };

  Wait add(Entry entry, Handler handler);
  void turn();
  void run_posted();

  std::map<std::uint64_t, Entry> entries_;
  std::uint64_t next_id_ = 0;
  bool stopped_ = false;
  std::vector<pollfd> polled_;
  std::vector<std::uint64_t> polled_ids_;
  std::vector<std::uint64_t> ready_;

  Pipe wake_;
  std::mutex posted_mutex_;
  std::vector<Handler> posted_;
  Wait wake_wait_;
};

}  // namespace corral
