#include "network/gateway/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/error.h"
#include "network/gateway/reactor.h"

namespace corral::network {
namespace {

constexpr int kOrdersPerTurn = 64;
constexpr std::size_t kMaxHeldReports = 64;
constexpr std::chrono::milliseconds kReportDelay(20);

const Channel& supervisor_channel() {
  static const Channel channel{Fd(protocol::kGatewayChannelFd)};
  return channel;
}

Channel& broker_channel() {
  static Channel channel;
  return channel;
}

[[noreturn]] void end_for_loss_of(const Channel& peer, Channel::Status status) {
  const bool has_failed = status == Channel::Status::Failed;
  const protocol::wire::Fatal news{has_failed ? SystemError("pass a message", errno).what()
                                              : "the broker has gone"};
  if (&peer == &broker_channel()) {
    tell_supervisor(news);
  } else if (has_failed) {
    peer.send(protocol::wire::encode_request(news));
  }
  _exit(1);
}

void receive_from(const Channel& peer, const Obey& obey) {
  Channel::Message message;
  for (int count = 0; count < kOrdersPerTurn; ++count) {
    const Channel::Status status = peer.receive(message);
    if (status == Channel::Status::WouldBlock) return;
    if (status != Channel::Status::Done) end_for_loss_of(peer, status);
    std::optional<protocol::wire::Order> order = protocol::wire::decode_order(message.bytes);
    if (!order) throw Error("it is from another build than corral");
    obey(*order, message.fds);
  }
}

void send_to(const Channel& peer, const std::string& bytes) {
  while (true) {
    const Channel::Status status = peer.send(bytes);
    if (status == Channel::Status::Done) return;
    if (status != Channel::Status::WouldBlock) end_for_loss_of(peer, status);
    pollfd room{peer.fd(), POLLOUT, 0};
    poll(&room, 1, -1);
  }
}

struct Outbox {
  std::vector<std::string> messages;
  Timer due;
};

Outbox& outbox() {
  static Outbox the_outbox;
  return the_outbox;
}

// Nobody waits for these, and waking the supervisor for each would slow the next connection.
bool is_routine_report(const protocol::wire::Request& request) {
  if (const auto* closed = std::get_if<protocol::wire::Closed>(&request))
    return closed->result.allowed;
  const auto* ended = std::get_if<protocol::wire::RequestEnded>(&request);
  return ended != nullptr && ended->result.allowed;
}

}  // namespace

void tell_supervisor(const protocol::wire::Request& request) {
  Outbox& box = outbox();
  const bool can_wait = is_routine_report(request);
  box.messages.push_back(protocol::wire::encode_request(request));
  if (!can_wait || box.messages.size() == kMaxHeldReports) return flush_reports();
  if (!box.due.is_set()) box.due = Timer(kReportDelay, flush_reports);
}

void flush_reports() {
  for (const std::string& bytes : std::exchange(outbox(), {}).messages)
    send_to(supervisor_channel(), bytes);
}

void use_broker(int channel) {
  broker_channel() = Channel(Fd(channel));
}

void tell_broker(const protocol::wire::Request& request) {
  send_to(broker_channel(), protocol::wire::encode_request(request));
}

void receive_orders(const Obey& obey) {
  receive_from(supervisor_channel(), obey);
}

void receive_brokers_answers(const Obey& obey) {
  receive_from(broker_channel(), obey);
}

}  // namespace corral::network
