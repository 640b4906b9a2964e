#pragma once

// The gateway's one thread of events. Asio does the work, and is compiled in one file.

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "base/fd.h"
#include "network/gateway/task.h"

namespace corral::network {

using Callback = std::function<void()>;

// Opens the descriptors that the reactor needs, which cannot be done once the gateway is confined.
void open_reactor();
void run_reactor();
void post(Callback callback);

// An owned, non-blocking descriptor. A callback runs once, from the reactor, and never after this
// has been destroyed.
class Watched {
 public:
  explicit Watched(Fd fd = {});
  Watched(Watched&& other) noexcept;
  Watched& operator=(Watched&& other) noexcept;
  ~Watched();

  [[nodiscard]] int fd() const;
  void when_readable(Callback callback);
  void when_writable(Callback callback);
  Task<> readable();
  Task<> writable();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Destroying it cancels it.
class Timer {
 public:
  Timer() = default;
  Timer(std::chrono::milliseconds delay, Callback callback);
  Timer(Timer&&) = default;
  Timer& operator=(Timer&&) = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() = default;

  [[nodiscard]] bool is_set() const { return state_ != nullptr; }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Lets tasks wait until another has changed something.
class Signal {
 public:
  Task<> wait();
  void notify();

 private:
  std::vector<Callback> sleepers_;
};

// Lets other connections run.
Task<> yield();

}  // namespace corral::network
