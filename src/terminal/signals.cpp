#include "terminal/signals.h"

#include <unistd.h>

#include "base/ending.h"
#include "base/error.h"

namespace corral::terminal {

Signals::Signals(EventLoop& loop, std::function<void(int)> handler) {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number :
       {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH}) {
    // One that the caller ignores, as nohup does, stays ignored.
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&wanted, number);
  }
  check(sigprocmask(SIG_BLOCK, &wanted, nullptr), "block signals");
  source_ = open_signal_source(wanted);
  readable_ = loop.on_readable(source_.get(), [this, handle = std::move(handler)] {
    const int number = take_signal(source_);
    if (number == SIGTERM || number == SIGHUP) note_told_to_end();
    if (number != 0) handle(number);
  });
}

void suspend_self() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace corral::terminal
