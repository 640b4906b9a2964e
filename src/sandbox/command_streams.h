#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <optional>
#include <vector>

#include "base/fd.h"

namespace corral::sandbox {

// What the command gets as descriptors 0, 1 and 2.
struct CommandStreams {
  struct Terminal {
    termios modes{};
    winsize size{};
  };

  // An empty one stands for the sandbox's own terminal.
  std::array<Fd, 3> streams;
  // With this the sandbox makes a pty, the command's controlling terminal.
  std::optional<Terminal> terminal;
  // If set, the back end serves sandbox/exec/sessions.h on it.
  Fd exec_requests;
  // The run has only sessions. A signal goes to all of them, and one that asks for an end is
  // obeyed.
  bool has_no_command = false;
  // If set, init serves sandbox/guard_link.h on it.
  Fd guard;
  // Those that its arguments name. Each has its number already, and stays open on exec.
  std::vector<Fd> named;
};

struct Pty {
  Fd master;
  Fd command_side;
};

}  // namespace corral::sandbox
