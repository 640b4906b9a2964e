#pragma once

// What each platform finds out about descriptors in its own way.

#include <sys/stat.h>

#include "base/fd.h"

namespace corral::terminal {

// A pipe with no name in any folder.
bool is_anonymous_pipe(int fd);

// /dev/null, zero, full, random or urandom.
bool is_harmless_device(const struct stat& status);

// The same device, opened so that not even its owner can change the node. Empty if that cannot
// be done here.
Fd reopen_unchangeable(int device);

// The command's end of a pty, non-blocking and not as a controlling terminal. Empty on failure.
Fd open_pty_peer(int master);

// Whether some process is waiting in read() on the terminal, which must be open non-blocking.
bool has_waiting_reader(int terminal);

// Whether the pty's foreground job is waiting for input in poll(), select() or the like. Slow.
bool has_waiting_poller(int master, int peer);

}  // namespace corral::terminal
