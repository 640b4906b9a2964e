#include "network/workers.h"

#include <condition_variable>
#include <deque>
#include <system_error>
#include <thread>

namespace corral::network {

struct Workers::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  std::size_t idle = 0;
  EventLoop* loop = nullptr;  // null once the owner is gone
};

Workers::Workers(EventLoop& loop, int most_threads)
    : shared_(std::make_shared<Shared>()), most_threads_(most_threads) {
  shared_->loop = &loop;
}

Workers::~Workers() {
  const std::lock_guard lock(shared_->mutex);
  shared_->loop = nullptr;
  shared_->changed.notify_all();
}

bool Workers::run(Job job) {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->jobs.size() >= shared_->idle && threads_ < most_threads_) {
    try {
      std::thread(work, shared_).detach();
      ++threads_;
    } catch (const std::system_error&) {
      if (threads_ == 0) return false;
    }
  }
  shared_->jobs.push_back(std::move(job));
  shared_->changed.notify_one();
  return true;
}

void Workers::work(const std::shared_ptr<Shared>& shared) {
  std::unique_lock lock(shared->mutex);
  while (true) {
    ++shared->idle;
    shared->changed.wait(lock, [&] { return shared->loop == nullptr || !shared->jobs.empty(); });
    --shared->idle;
    if (shared->loop == nullptr) return;
    const Job job = std::move(shared->jobs.front());
    shared->jobs.pop_front();
    lock.unlock();
    EventLoop::Handler deliver = job();
    lock.lock();
    if (shared->loop == nullptr) return;
    shared->loop->post([shared, deliver = std::move(deliver)] {
      if (shared->loop != nullptr) deliver();
    });
  }
}

}  // namespace corral::network
