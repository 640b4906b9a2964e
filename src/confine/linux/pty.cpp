#include "confine/linux/pty.h"

#include <fcntl.h>

#include <cstdlib>

#include "base/error.h"

namespace corral {

Pty open_controlling_pty(const CommandStreams::Terminal& like) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Pty pty;
  pty.master.reset(check(open("/dev/ptmx", kFlags), "open a terminal"));
  check(unlockpt(pty.master.get()), "unlock the terminal");
  pty.command_side.reset(check(ioctl(pty.master.get(), TIOCGPTPEER, kFlags), "open the terminal"));
  const int terminal = pty.command_side.get();
  check(tcsetattr(terminal, TCSANOW, &like.modes), "set the terminal's modes");
  check(ioctl(terminal, TIOCSWINSZ, &like.size), "set the terminal's size");
  check(ioctl(terminal, TIOCSCTTY, 0), "take control of the terminal");
  return pty;
}

}  // namespace corral
