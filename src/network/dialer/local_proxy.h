#pragma once

#include <functional>
#include <string>

#include "network/dialer/published_port.h"
#include "plan/network.h"

namespace corral::network {

// The gateway as a proxy on the host's loopback, for a sandbox with no network of its own. Any
// program on the host can connect to it, so a client must be the sandbox's or know the password.
class LocalProxy {
 public:
  LocalProxy();

  // The port, and the variables that make clients use it.
  void provide(const host::Environment& passed, plan::Provisions& provisions) const;

  void serve(EventLoop& loop, std::function<void(Fd client)> accepted) {
    port_.serve(loop, std::move(accepted));
  }

  [[nodiscard]] const std::string& password() const { return password_; }

 private:
  PublishedPort port_;
  std::string password_;
};

}  // namespace corral::network
