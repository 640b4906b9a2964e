#include "sandbox/linux/launcher/dispatch/stall_guard.h"

#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/test_switches.h"

namespace corral::sandbox {
namespace {

void set_period(timer_t timer, long nanoseconds) {
  const itimerspec period{{0, nanoseconds}, {0, nanoseconds}};
  timer_settime(timer, 0, &period, nullptr);
}

}  // namespace

StallGuard::StallGuard() {
  struct sigaction interrupt {};
  interrupt.sa_handler = [](int) {};
  check(sigaction(SIGRTMIN, &interrupt, nullptr), "handle a signal");
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, SIGRTMIN);
  pthread_sigmask(SIG_UNBLOCK, &own, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMIN;
  event._sigev_un._tid = gettid();
  check(timer_create(CLOCK_MONOTONIC, &event, &timer_), "make a timer");
}

StallGuard::~StallGuard() {
  timer_delete(timer_);
}

StallGuard::Armed::Armed(const StallGuard& guard) : timer_(guard.timer_) {
  if (!is_dropped("stall-guard")) set_period(timer_, 20'000'000);
}

StallGuard::Armed::~Armed() {
  set_period(timer_, 0);
}

}  // namespace corral::sandbox
