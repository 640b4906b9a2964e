#include <sys/event.h>
#include <unistd.h>

#include "base/error.h"
#include "terminal/signals.h"

namespace corral::terminal {

// A kqueue hears of a signal even while it is blocked.
Fd open_signal_source(const sigset_t& blocked) {
  Fd queue(check(kqueue(), "receive signals"));
  for (int number = 1; number < NSIG; ++number) {
    if (sigismember(&blocked, number) == 0) continue;
    const struct kevent wanted { static_cast<uintptr_t>(number), EVFILT_SIGNAL, EV_ADD };
    check(kevent(queue.get(), &wanted, 1, nullptr, 0, nullptr), "receive signals");
  }
  return queue;
}

int take_signal(const Fd& source) {
  struct kevent heard {};
  const timespec at_once{};
  if (kevent(source.get(), nullptr, 0, &heard, 1, &at_once) != 1) return 0;
  // The one that suspend_self() raised has been delivered by now.
  sigset_t pending;
  sigpending(&pending);
  const auto number = static_cast<int>(heard.ident);
  return number == SIGTSTP && sigismember(&pending, SIGTSTP) == 0 ? 0 : number;
}

}  // namespace corral::terminal
