#include "sandbox/linux/init/pty.h"

#include <fcntl.h>

#include <cstdlib>

#include "base/error.h"
#include "sandbox/linux/init/root/mount_api.h"

namespace corral::sandbox {

Fd make_terminal_file_system() {
  constexpr const char* kMaxTerminals = "256";  // the machine has 4,096 in all
  return new_file_system("devpts", {{"ptmxmode", "666"}, {"mode", "600"}, {"max", kMaxTerminals}},
                         MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

Pty open_pty(const Fd& file_system) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Pty pty;
  pty.master.reset(check(openat(file_system.get(), "ptmx", kFlags), "open a terminal"));
  check(unlockpt(pty.master.get()), "unlock the terminal");
  pty.command_side.reset(check(ioctl(pty.master.get(), TIOCGPTPEER, kFlags), "open the terminal"));
  return pty;
}

Pty open_controlling_pty(const Fd& file_system, const CommandStreams::Terminal& like) {
  Pty pty = open_pty(file_system);
  const int terminal = pty.command_side.get();
  check(tcsetattr(terminal, TCSANOW, &like.modes), "set the terminal's modes");
  check(ioctl(terminal, TIOCSWINSZ, &like.size), "set the terminal's size");
  check(ioctl(terminal, TIOCSCTTY, 0), "take control of the terminal");
  return pty;
}

}  // namespace corral::sandbox
