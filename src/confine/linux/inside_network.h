#pragma once

// The network namespace: a loopback device and nothing else.

#include "base/fd.h"

namespace corral {

// Moves this process into a new one. `kernel_settings` is /proc/sys.
void create_network(const Fd& kernel_settings);
void join_network(const Fd& process);

Fd open_dns_socket(bool has_resolv_conf);
Fd open_inside_socket(int family);  // empty if the kernel lacks the family

}  // namespace corral
