#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/host_name.h"
#include "protocol/https_exchange.h"

namespace corral::network {

// How the host reaches a server, and whom it believes about the server's name.
struct HttpsRoute {
  std::vector<std::string> roots;  // DER
  std::optional<protocol::HostPort> proxy;
  std::string proxy_credential;
};

// Follows no redirect, which could lead a token elsewhere. Throws unless an answer of at most 1 MB
// arrives whole.
protocol::HttpsAnswer exchange_over_tls(const protocol::HttpsRequest& request,
                                        const HttpsRoute& route);

}  // namespace corral::network
