#pragma once

#include <functional>
#include <list>
#include <vector>

#include "base/event_loop.h"
#include "policy/policy.h"

namespace corral::network {

// A port on the host's 127.0.0.1 and ::1.
class PublishedPort {
 public:
  // Throws if the port is taken. 0 asks for a free one.
  explicit PublishedPort(policy::Setting<std::uint16_t> port);

  // It must not move from here on.
  void serve(EventLoop& loop, std::function<void(Fd client)> accepted);

  [[nodiscard]] const policy::Setting<std::uint16_t>& port() const { return port_; }

 private:
  void watch(EventLoop& loop);

  policy::Setting<std::uint16_t> port_;
  std::vector<Fd> listeners_;
  std::function<void(Fd)> accepted_;
  std::vector<EventLoop::Wait> waits_;
};

// The host's ports that lead to servers in the sandbox.
class PublishedPorts {
 public:
  using Mapping = policy::Setting<policy::PortMapping>;
  static constexpr std::size_t kMaxPorts = 1024;

  // Gives it with the host's port. One that is there already is not added again.
  policy::PortMapping add(Mapping mapping);

  // Takes connections on all that have been added by now.
  void serve(EventLoop& loop, const std::function<void(const Mapping&, Fd client)>& accepted);

  [[nodiscard]] std::vector<Mapping> all() const;
  void clear() { ports_.clear(); }

 private:
  struct Entry {
    Mapping mapping;
    PublishedPort port;
  };

  std::list<Entry> ports_;
};

}  // namespace corral::network
