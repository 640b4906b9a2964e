#pragma once

#include <functional>
#include <memory>

#include "base/event_loop.h"

namespace corral::network {

// A few threads, started on demand, for calls that block. Nothing waits for them at the end: a
// job that is still running then has its result dropped, so it may use only what it owns.
class Workers {
 public:
  // Runs on a worker, and returns what is to run on the loop.
  using Job = std::function<EventLoop::Handler()>;

  Workers(EventLoop& loop, int most_threads);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // False if there is no thread and none can be started.
  [[nodiscard]] bool run(Job job);

 private:
  struct Shared;

  static void work(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
  int most_threads_;
  int threads_ = 0;
};

}  // namespace corral::network
