#pragma once

#include "network/gateway/connection.h"

namespace corral::network {

// Serves a connection on which both sides have chosen HTTP/2, checking every request.
Task<> relay_http2(Connection& connection);

}  // namespace corral::network
