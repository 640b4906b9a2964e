#pragma once

// The routes and nftables rules that lead the sandbox's TCP connections to the supervisor, so that
// no system call has to wait for it. They only help: whatever they miss stays in the namespace, and
// the supervisor judges each connection that it accepts.

#include <cstdint>
#include <optional>

#include "base/fd.h"
#include "sandbox/egress.h"

namespace corral::plan {
struct LaunchSpec;
}  // namespace corral::plan

namespace corral::sandbox {

// IANA leaves it unassigned, and outside no ordinary user could listen on it.
inline constexpr std::uint16_t kRedirectPort = 4;
inline constexpr std::uint16_t kRedirectQueue = 0;
inline constexpr std::uint32_t kRefusedMark = 1;  // on a first packet that is to get a reset
inline constexpr std::uint32_t kInwardMark = 2;   // on the supervisor's own sockets inside
inline constexpr std::uint32_t kOutwardMark = 3;  // on a first packet that is for the supervisor

struct RedirectSockets {
  Fd rules;  // for nftables
  Fd queue;  // gets the first packet of each connection to an address outside
};

// Whether the supervisor must see each connect() of the command.
bool needs_connect_calls(const plan::LaunchSpec& spec);

// In the new network namespace. Nothing if the kernel lacks a part or does not allow its use, or if
// the supervisor must see each connect() anyway. An engine cannot do without, so then it throws.
std::optional<RedirectSockets> set_up_redirect(const plan::LaunchSpec& spec, const Fd& listener);

// All throw SystemError.
void add_nat(const Fd& rules);  // a run with an engine has it from the start
void add_loopback_route(const Fd& rules, const Egress::LoopbackRoute& route);

}  // namespace corral::sandbox
