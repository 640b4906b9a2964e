#include "terminal/relay_thread.h"

#include <csignal>
#include <utility>

#include "base/ending.h"
#include "base/threads.h"

namespace corral::terminal {
namespace {

// Otherwise touching the terminal from the background would stop corral, and its watch on the
// limits with it, while the command ran on.
void block_job_control() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTTIN);
  sigaddset(&signals, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

RelayThread::RelayThread(std::function<void()> work) {
  std::packaged_task<void()> task([work = std::move(work)] {
    block_job_control();
    work();
  });
  done_ = task.get_future();
  thread_ = new_thread(std::move(task));
}

RelayThread::~RelayThread() {
  if (thread_.joinable()) thread_.detach();
}

bool RelayThread::wait() {
  while (done_.wait_for(kSignalCheckInterval) != std::future_status::ready) {
    if (is_told_to_end()) return false;
  }
  thread_.join();
  done_.get();
  return true;
}

}  // namespace corral::terminal
