#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "sandbox/linux/launcher/dispatch/socket_files.h"

namespace corral::sandbox {

// Carries out a sendto, a sendmsg or the first message of a sendmmsg, on copies of its arguments.
Reply send_for(const Call& call, BorrowedSocket socket, SocketFiles& files);

// A caller's control messages built anew, so that the kernel sees only what was looked at here.
// `borrow` turns each descriptor of the caller's into the supervisor's. Throws CallFailed.
std::string rebuild_controls(std::string_view given, const std::function<int(int)>& borrow);

// The kernel judges a netlink message that has an address by its sender's capabilities, and the
// supervisor has them all in the sandbox's namespaces. Throws unless the address is the kernel's,
// where a message goes anyway when it has none.
void require_kernel_address(const SocketAddress& address);

}  // namespace corral::sandbox
