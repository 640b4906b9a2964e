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
  const auto number = static_cast<int>(heard.ident);
  // A kqueue leaves the signal pending, where it would pass for a new one. Ignoring it drops it,
  // and the kqueue still hears of any that comes meanwhile.
  struct sigaction ignore {};
  struct sigaction before {};
  ignore.sa_handler = SIG_IGN;
  sigaction(number, &ignore, &before);
  sigaction(number, &before, nullptr);
  return number;
}

}  // namespace corral::terminal
