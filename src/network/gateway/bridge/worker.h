#pragma once

#include <string>
#include <vector>

namespace corral::network {

// Serves one request of a bridge's stub, confined as the gateway is. See protocol/bridge_wire.h.
[[noreturn]] void run_bridge_worker(std::vector<std::string> branches);

}  // namespace corral::network
