#pragma once

#include "network/gateway/connection.h"

namespace corral::network {

// Serves the rest of a connection as HTTP/1, checking every request. The first `already_sent` of
// the client's buffered bytes have reached the server.
Task<> relay_http(Connection& connection, std::size_t already_sent);

}  // namespace corral::network
