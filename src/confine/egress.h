#pragma once

#include "base/address.h"
#include "base/fd.h"

namespace corral {

// The supervisor's side of the network, as a sandbox calls it. It only helps: a connection that it
// does not take stays in the sandbox's own network, which leads nowhere.
class Egress {
 public:
  enum class Route {
    Inside,   // left to the sandbox's own network
    Refused,  // the caller gets ECONNREFUSED
    Outside,  // connected at once, and handed to accept()
  };

  virtual ~Egress() = default;

  // Asked for every connect() on a TCP socket, loopback included.
  virtual Route route(const Endpoint& destination) = 0;

  // `client` is a non-blocking TCP socket without Nagle's delay, whose peer believes that it has
  // reached `destination`.
  virtual void accept(const Endpoint& destination, Fd client) = 0;
};

}  // namespace corral
