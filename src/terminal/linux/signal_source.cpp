#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "terminal/signals.h"

namespace corral::terminal {

Fd open_signal_source(const sigset_t& blocked) {
  return Fd(check(signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK), "receive signals"));
}

int take_signal(const Fd& source) {
  signalfd_siginfo signal{};
  const bool has_one = read(source.get(), &signal, sizeof signal) == sizeof signal;
  return has_one ? static_cast<int>(signal.ssi_signo) : 0;
}

}  // namespace corral::terminal
