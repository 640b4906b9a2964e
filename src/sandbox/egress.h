#pragma once

#include <cstdint>
#include <functional>

#include "base/address.h"
#include "base/fd.h"

namespace corral::sandbox {

// The supervisor's side of the network, as a sandbox calls it. It only helps: a connection that it
// does not take stays in the sandbox's own network, which leads nowhere.
class Egress {
 public:
  enum class Route {
    Inside,   // left to the sandbox's own network
    Refused,  // the caller gets ECONNREFUSED
    Outside,  // connected at once, and handed to accept()
  };

  // Loopback addresses that mean the host's, and not the sandbox's own.
  struct LoopbackRoute {
    Subnet addresses;        // it may hold other addresses too
    std::uint16_t port = 0;  // 0: any
  };

  virtual ~Egress() = default;

  // For a sandbox that does not ask route() about its loopback. `add` is called for each route now,
  // and before each later one counts. It may throw to refuse that.
  virtual void watch_loopback_routes(const std::function<void(const LoopbackRoute&)>& /*add*/) {}

  // Asked for each new TCP connection.
  virtual Route route(const Endpoint& destination) = 0;

  // `client` is a non-blocking TCP socket without Nagle's delay, whose peer believes that it has
  // reached `destination`.
  virtual void accept(const Endpoint& destination, Fd client) = 0;
};

}  // namespace corral::sandbox
