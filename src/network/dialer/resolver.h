#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/address.h"
#include "network/workers.h"

namespace corral::network {

struct Resolved {
  std::vector<IpAddress> addresses;  // best first
  std::string failure;               // why there are none
};

// The host's resolver, off the loop's thread. An answer is kept for a second, so that a burst of
// connections costs one lookup and a change of network is followed at once.
class Resolver {
 public:
  using Done = std::function<void(const Resolved&)>;

  explicit Resolver(EventLoop& loop);

  // `done` may run before this returns.
  void resolve(const std::string& host, Done done);

 private:
  struct Cached {
    Resolved resolved;
    EventLoop::Clock::time_point until;
  };

  void deliver(const std::string& host, const Resolved& resolved);

  std::map<std::string, Cached> cache_;
  std::map<std::string, std::vector<Done>> waiting_;
  Workers workers_;
};

}  // namespace corral::network
