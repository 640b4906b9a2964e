#include "workspace/review/apply/held_signals.h"

#include <pthread.h>

#include <algorithm>
#include <array>

namespace corral::workspace {
namespace {

constexpr std::array kSignalsThatEnd = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
                                        SIGUSR2, SIGPIPE, SIGALRM, SIGXFSZ, SIGXCPU};

}  // namespace

HeldSignals::HeldSignals() {
  sigemptyset(&held_);
  sigaddset(&held_, SIGTSTP);
  for (const int number : kSignalsThatEnd) {
    // One that the caller ignores, as nohup does, stays ignored.
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&held_, number);
  }
  pthread_sigmask(SIG_BLOCK, &held_, &earlier_);
}

HeldSignals::~HeldSignals() {
  pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
}

bool HeldSignals::is_told_to_end() const {
  sigset_t pending;
  if (sigpending(&pending) < 0) return false;
  return std::ranges::any_of(kSignalsThatEnd, [&](int number) {
    return sigismember(&pending, number) == 1 && sigismember(&held_, number) == 1 &&
           sigismember(&earlier_, number) == 0;
  });
}

}  // namespace corral::workspace
