#pragma once

// The gateway as a proxy to its client, and as a client of the company's proxy.

#include "network/gateway/connection.h"

namespace corral::network {

enum class Greeting { None, Socks, Connect, Request };

// Reads which host the client wants, and has the supervisor judge and dial it. None if the client
// has been sent away.
Task<Greeting> greet_proxy_client(Connection& connection);

std::string proxy_acceptance(Greeting greeting);
std::string proxy_refusal(Greeting greeting, const Connection& connection, const Refusal& refusal);

// Throws a Refusal if the company's proxy does not open it.
Task<> open_tunnel(Connection& connection);

}  // namespace corral::network
