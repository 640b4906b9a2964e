#pragma once

#include <sys/types.h>

#include "plan/launch_spec.h"

namespace corral::sandbox {

// As fork(), with the child as pid 1 of new user, mount and pid namespaces, and those in `more`.
// It throws on failure.
pid_t fork_into_namespaces(unsigned long more = 0);

// The command's id as the host sees it.
uid_t host_user(const plan::Identity& identity);

// In the supervisor when root launches. A user's init can do it itself, and need not wait.
void map_ids(pid_t init, const plan::Identity& identity);
// With the subordinate ids as themselves.
void map_ids(pid_t init, const plan::Identity& identity, const host::SubordinateIds& ids);
void map_own_ids(const plan::Identity& identity);

// In init, once its ids are mapped. It keeps its capabilities, which reach no further than these
// namespaces.
void assume_identity(const plan::Identity& identity);

}  // namespace corral::sandbox
