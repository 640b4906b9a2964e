#pragma once

#include <string>
#include <vector>

#include "network/gateway/connection.h"
#include "protocol/http.h"

namespace corral::network {

// Puts the host's secrets in place of their placeholders, and adds those that it used to `sent`.
// Returns the texts to be scrubbed from responses. Throws Refusal.
Task<std::vector<std::string>> swap_secrets(Connection& connection, protocol::HttpHead& request,
                                            std::vector<protocol::wire::SecretRejected>& sent);

}  // namespace corral::network
