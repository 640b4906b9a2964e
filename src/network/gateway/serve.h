#pragma once

#include "network/gateway/connection.h"

namespace corral::network {

// A connection's upload task: it finds out what the client speaks, checks it, and relays it.
Task<> serve(Connection& connection);

}  // namespace corral::network
