#pragma once

#include <functional>
#include <vector>

#include "base/event_loop.h"
#include "policy/origin.h"

namespace corral::network {

// A port on the host's 127.0.0.1 and ::1 that stands for the same port in the sandbox.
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

}  // namespace corral::network
