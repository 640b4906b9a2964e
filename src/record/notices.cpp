#include "record/notices.h"

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/fd.h"
#include "base/report.h"
#include "base/rewrite.h"

namespace corral::record {
namespace {

// The thread takes no signal: not the supervisor's, nor SIGPIPE or SIGTTOU from its own writes.
template <typename Work>
bool start_without_signals(Work work) {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = true;
  try {
    std::thread(std::move(work)).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace

struct Notices::Queue {
  std::mutex mutex;
  std::condition_variable drained;
  std::string unwritten;
  bool writing = false;

  void drain(int fd) {
    std::unique_lock lock(mutex);
    while (!unwritten.empty()) {
      const std::string text = std::exchange(unwritten, {});
      lock.unlock();
      write_all(fd, text);
      lock.lock();
    }
    writing = false;
    drained.notify_all();
  }
};

Notices::~Notices() {
  if (!queue_) return;
  std::unique_lock lock(queue_->mutex);
  queue_->drained.wait_for(lock, std::chrono::seconds(1), [this] { return !queue_->writing; });
}

void Notices::say(const Error& notice) {
  const std::string text =
      isatty(fd_) != 0 ? with_carriage_returns(render(notice)) : render(notice);
  if (!queue_) queue_ = std::make_shared<Queue>();
  const std::lock_guard lock(queue_->mutex);
  if (queue_->unwritten.size() + text.size() > kMaxUnwritten) return;
  queue_->unwritten += text;
  if (queue_->writing) return;
  queue_->writing = start_without_signals([queue = queue_, fd = fd_] { queue->drain(fd); });
}

}  // namespace corral::record
