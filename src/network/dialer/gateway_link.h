#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "base/channel.h"
#include "base/event_loop.h"
#include "protocol/gateway_messages.h"

namespace corral::network {

// A gateway that has had no order. Unless a link takes it over, it ends with this.
class StartedGateway {
 public:
  StartedGateway(const std::string& program, bool will_intercept);
  StartedGateway(const StartedGateway&) = delete;
  StartedGateway& operator=(const StartedGateway&) = delete;
  ~StartedGateway();

 private:
  friend class GatewayLink;

  pid_t process_ = 0;
  Channel channel_;
};

// The gateway's process, started by the first order and never again, and the channel to it. The
// supervisor never waits for it once the command runs.
class GatewayLink {
 public:
  struct Handlers {
    std::function<bool(protocol::wire::Request&)> request;  // false: it had no business asking that
    std::function<void(const std::string& why)> lost;       // `why` is empty if it finished as told
  };

  GatewayLink(std::string program, EventLoop& loop, Handlers handlers);
  GatewayLink(const GatewayLink&) = delete;
  GatewayLink& operator=(const GatewayLink&) = delete;
  ~GatewayLink() { end(); }

  // Without this, the first order starts it.
  void start();
  void take_over(StartedGateway& gateway);

  // Before the launch: has a CA made for these hosts, then waits for its certificate. Both throw.
  void order_authority(std::vector<std::string> hosts);
  std::string await_authority();

  // False if the order is too long for the channel. Once the gateway is lost, orders are dropped.
  // No handler runs from within this.
  bool send(const protocol::wire::Order& order, Fd first = {}, Fd second = {});

  [[nodiscard]] bool started() const { return state_ != State::Unstarted; }
  [[nodiscard]] bool lost() const { return state_ == State::Lost; }

  // Kills it, and leaves the waiting to end().
  void stop();
  // Returns its wait status.
  int end();

 private:
  enum class State { Unstarted, Running, Lost };

  void flush();
  void receive();
  void lose(const std::string& why);  // tells the owner on the next turn

  std::string program_;
  EventLoop& loop_;
  Handlers handlers_;
  State state_ = State::Unstarted;
  pid_t process_ = 0;
  Channel channel_;
  std::deque<Channel::Message> queue_;
  EventLoop::Wait readable_;
  EventLoop::Wait writable_;
  EventLoop::Wait loss_;
};

}  // namespace corral::network
