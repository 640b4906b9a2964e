#pragma once

// The half of a bridge that runs in the sandbox, in the place of ssh, gpg, xdg-open or a server.
// No protection rests on it.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "protocol/bridge_wire.h"

namespace corral::bridge {

// corral's first word. The socket follows, then what it stands for, then that program's arguments.
inline constexpr std::string_view kStubCommand = "__bridge";

// What git is told is the signing key.
inline constexpr std::string_view kOutsideKey = "outside-the-sandbox";

int run_stub(const std::vector<std::string>& words);

// Returns the tool's exit status. `input` is a descriptor, or -1 for none.
int call_bridge(const std::string& socket, const protocol::BridgeRequest& request, int input,
                int output);

// A stream socket that listens at the path, or is connected to it. Each enters the path's folder
// for a moment, as an address is too short for some, so no other thread may exist.
Fd listen_at_path(const std::string& path);
Fd connect_to_path(const std::string& path);

}  // namespace corral::bridge
