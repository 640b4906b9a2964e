#pragma once

// The network namespace: a loopback device and nothing else. All of this runs in init.

#include "base/fd.h"

namespace corral {

void raise_loopback();
void permit_low_ports();  // needs the sandbox's /proc

Fd open_dns_socket(bool has_resolv_conf);
Fd open_inside_socket(int family);  // empty if the kernel lacks the family

}  // namespace corral
