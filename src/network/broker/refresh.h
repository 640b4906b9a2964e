#pragma once

#include "base/json.h"
#include "network/broker/https.h"

namespace corral::network {

// Refreshes a stored login, unless another program has done so meanwhile, and stores the result.
// All of it happens here so that a rotated token is stored even if the run is killed. The answer
// has "ended" if the server no longer accepts the login.
Json refresh_login(const Json& job, const HttpsRoute& route);

}  // namespace corral::network
