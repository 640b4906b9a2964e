#pragma once

// Making the network namespace is an eighth of a launch, and owes nothing to the plan. So
// begin_launch() has it made on another core, with the ipc and uts ones and the user namespace
// that must own them.

#include <sys/types.h>

namespace corral {

// As fork(), with the child as pid 1 of new namespaces of every kind but cgroup. It uses the head
// start if there is one, and otherwise makes them all now.
pid_t fork_init();

}  // namespace corral
