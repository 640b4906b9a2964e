#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <string>

#include "base/channel.h"
#include "base/event_loop.h"
#include "host/locations.h"
#include "network/network.h"
#include "record/notices.h"
#include "record/run_record.h"
#include "run/control/messages.h"
#include "run/control/questions.h"

namespace corral::run {

// Serves one run's control socket, and holds its questions under --ask. It also gives the record
// the timer on which repeats are written. The record, the network and the loop must outlive it.
class Control {
 public:
  static constexpr std::size_t kMaxClients = 8;  // one more pushes out the oldest
  static constexpr std::chrono::seconds kPatience{60};

  // Throws to refuse the launch.
  Control(const host::Locations& locations, record::RunRecord& record, network::Network& network,
          EventLoop& loop, bool ask);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();

  network::Network::Ask asker();

  // The handler answers the requests that are not about hosts, or throws.
  using SessionHandler = std::function<Channel::Message(const ControlRequest&)>;
  void on_session_request(SessionHandler handler) { on_session_request_ = std::move(handler); }

 private:
  struct Client {
    Channel channel;
    EventLoop::Wait request;
  };

  void await_clients();
  void admit();
  void serve(std::list<Client>::iterator client);
  Channel::Message reply_to(const Channel& peer, const Channel::Message& message);
  void decide(const ControlRequest& request);
  void announce_question();

  record::RunRecord& record_;
  network::Network& network_;
  EventLoop& loop_;
  bool ask_;
  SessionHandler on_session_request_;
  std::string socket_path_;
  Fd listener_;
  EventLoop::Wait admitting_;
  EventLoop::Wait flushing_;
  std::list<Client> clients_;
  Questions questions_;
  record::Notices notices_;
};

}  // namespace corral::run
