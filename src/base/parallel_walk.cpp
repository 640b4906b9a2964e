#include "base/parallel_walk.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <iterator>
#include <limits>
#include <mutex>
#include <system_error>
#include <thread>

namespace corral {
namespace {

constexpr std::size_t kStepsAlone = 64;
constexpr std::size_t kAllSteps = std::numeric_limits<std::size_t>::max();

class SharedWalk {
 public:
  SharedWalk(std::vector<std::string> paths, const WalkStep& step)
      : waiting_(std::move(paths)), step_(step) {}

  // False if it stopped with work left.
  bool work(std::size_t most_steps) {
    std::unique_lock lock(mutex_);
    for (; most_steps > 0; --most_steps) {
      changed_.wait(lock, [this] { return !waiting_.empty() || busy_ == 0; });
      if (waiting_.empty()) return true;
      const std::string path = std::move(waiting_.back());
      waiting_.pop_back();
      ++busy_;
      lock.unlock();
      std::vector<std::string> more;
      std::exception_ptr failure;
      try {
        more = step_(path);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      --busy_;
      if (failure) failure_ = failure;
      std::ranges::move(more, std::back_inserter(waiting_));
      if (failure_) waiting_.clear();
      if (!more.empty() || busy_ == 0) changed_.notify_all();
    }
    return false;
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> waiting_;
  const WalkStep& step_;
  std::size_t busy_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void walk_in_parallel(std::vector<std::string> paths, const WalkStep& step, std::size_t threads) {
  SharedWalk walk(std::move(paths), step);
  if (!walk.work(kStepsAlone)) {
    std::vector<std::thread> helpers;
    if (threads == 0) threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
    helpers.reserve(threads);
    try {
      while (helpers.size() + 1 < threads) helpers.emplace_back([&] { walk.work(kAllSteps); });
    } catch (const std::system_error&) {
      helpers.shrink_to_fit();  // those that did start are enough
    }
    walk.work(kAllSteps);
    for (std::thread& helper : helpers) helper.join();
  }
  walk.rethrow();
}

}  // namespace corral
