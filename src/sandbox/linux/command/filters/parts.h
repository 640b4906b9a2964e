#pragma once

// Seccomp programs that generate.cpp makes at build time. A launch chains those it needs.

#include <linux/filter.h>

#include <span>

namespace corral::sandbox::filters {

using Part = std::span<const sock_filter>;

Part allow_list();  // all else gets ENOSYS
Part engine_allow_list();
Part refusals();         // dangerous arguments of allowed calls
Part no_nesting();       // namespaces and mounts
Part no_mounts();        // under --nested, where a rule depends on a cover
Part no_unix_sockets();  // where neither Landlock nor the supervisor can guard the host's
Part fixed_cpus();       // under `cpus`
Part no_set_id();        // when root launches
Part no_attributes();    // when root launches with --nested
Part look_of_root();     // for `sudo`, on top of the others
Part worker_calls();     // all that corral-worker may do
Part notify_paths();     // under `trace`
Part notify_connect();   // for the network
Part notify_renames();   // to save git's config
Part notify_sockets();   // where Landlock cannot guard the host's sockets

}  // namespace corral::sandbox::filters
