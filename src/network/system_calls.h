#pragma once

// What the network needs of the platform.

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.h"

namespace corral::network {

// A new non-blocking TCP socket in the host's network. Empty, with errno, on failure.
Fd open_tcp_socket(int family);

// A non-blocking socket from a listener's queue. Empty, with errno, on failure.
Fd accept_tcp_socket(int listener);

// The client's own keep-alives end at the gateway, so the server's side needs its own.
inline constexpr int kKeepAliveSeconds = 60;
void keep_alive(int socket);

// From here on no core dump is written and no process of the user's can read this one's memory.
void hide_own_memory();

struct HelperProgram {
  std::vector<std::string> words;  // the first is a path
  std::vector<std::string> environment;
  std::vector<int> descriptors;  // they become 0, 1, 2...; -1 stands for /dev/null
  bool own_session = false;      // out of reach of the terminal and its signals
};

// Starts it in the root folder, with default signals and no other descriptor. Throws on failure.
pid_t start_helper(const HelperProgram& program);

// Kills the helper if it still runs, and returns its wait status.
int end_helper(pid_t helper);

}  // namespace corral::network
