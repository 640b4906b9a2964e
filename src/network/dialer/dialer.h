#pragma once

#include <functional>
#include <list>
#include <vector>

#include "base/address.h"
#include "base/event_loop.h"

namespace corral::network {

// Small writes go out at once: the sender has already done whatever batching it wants.
void send_without_delay(int socket);

// Connects to the first of some endpoints that answers. Dropping it ends the attempts.
class Dialer {
 public:
  static constexpr std::size_t kMaxAttempts = 2;  // at once

  struct Result {
    Fd socket;  // empty on failure
    Endpoint endpoint;
    int error = 0;
  };
  using OpenSocket = std::function<Fd(int family)>;
  using Done = std::function<void(Result)>;

  Dialer(EventLoop& loop, std::vector<Endpoint> endpoints, OpenSocket open_socket, Done done);
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;

  // `done` runs once, perhaps before this returns, and may destroy the dialer.
  void start();

 private:
  struct Attempt {
    Endpoint endpoint;
    Fd socket;
    EventLoop::Wait wait;
  };

  void try_next();
  void settle(std::list<Attempt>::iterator attempt);
  void choose(Attempt& attempt);
  void note_failure(int error);
  void finish(Result result);

  EventLoop& loop_;
  std::vector<Endpoint> endpoints_;
  OpenSocket open_socket_;
  Done done_;
  std::size_t next_ = 0;
  int error_ = 0;
  std::list<Attempt> attempts_;
  EventLoop::Wait stagger_;
  EventLoop::Wait deadline_;
};

}  // namespace corral::network
