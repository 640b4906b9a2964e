#pragma once

#include <functional>
#include <future>
#include <thread>

namespace corral::terminal {

// A thread that may be stuck on a descriptor of the user's, and so can be left behind. Its work
// must own everything that it uses.
class RelayThread {
 public:
  explicit RelayThread(std::function<void()> work);
  RelayThread(const RelayThread&) = delete;
  RelayThread& operator=(const RelayThread&) = delete;
  ~RelayThread();

  // Waits for the work to end, and throws what it threw. False if a signal that should end corral
  // arrives first.
  bool wait();

 private:
  std::future<void> done_;
  std::thread thread_;
};

}  // namespace corral::terminal
