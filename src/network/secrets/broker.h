#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "host/locations.h"
#include "plan/network.h"
#include "protocol/https_exchange.h"

namespace corral::network {

// Has corral-broker do what needs OpenSSL, one process for each job. It trusts the host's roots and
// uses the host's proxy. Each call blocks for up to 90 seconds and throws on failure. A copy can be
// used on any thread.
class Broker {
 public:
  Broker(const host::Locations& locations, host::Environment host);

  // Any status is an answer.
  [[nodiscard]] protocol::HttpsAnswer request(const protocol::HttpsRequest& request) const;

  // A JWT with these claims, signed with RS256.
  [[nodiscard]] std::string sign_jwt(const Json& claims, const std::string& pem_key) const;

  // Any job that src/network/broker/main.cpp knows. `url` is the one that it may ask for.
  [[nodiscard]] Json run(Json job, std::string_view url = {}) const;

 private:
  void add_route(Json& job, std::string_view url) const;

  std::string program_;
  host::Environment host_;
};

}  // namespace corral::network
