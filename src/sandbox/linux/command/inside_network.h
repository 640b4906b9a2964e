#pragma once

// The network namespace: a loopback device and nothing else.

#include "base/fd.h"

namespace corral::sandbox {

// In the new one. `kernel_settings` is /proc/sys.
void set_up_network(const Fd& kernel_settings);

Fd open_dns_socket(bool has_resolv_conf);
Fd open_inside_socket(int family);  // empty if the kernel lacks the family

}  // namespace corral::sandbox
