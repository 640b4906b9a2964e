#pragma once

#include <map>

#include "base/address.h"
#include "network/gateway/reactor.h"
#include "protocol/dns.h"
#include "protocol/gateway_messages.h"

namespace corral::network {

// Answers the sandbox's lookups with what the supervisor says. It forwards nothing.
class DnsStub {
 public:
  explicit DnsStub(Fd socket);

  void answer(const protocol::wire::Answer& answer);

 private:
  struct Question {
    protocol::DnsQuery query;
    SocketAddress asker;
  };

  Task<> serve();
  bool receive_one();
  void reply(const Question& question, std::uint32_t address);

  Watched socket_;
  std::map<protocol::wire::Id, Question> open_;
  protocol::wire::Id last_id_ = 0;
  Signal answered_;
  Task<> serving_;
};

}  // namespace corral::network
