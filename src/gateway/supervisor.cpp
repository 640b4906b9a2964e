#include "gateway/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/error.h"

namespace corral {
namespace {

constexpr int kOrdersPerTurn = 64;

const Channel& supervisor_channel() {
  static const Channel channel{Fd(kGatewayChannelFd)};
  return channel;
}

}  // namespace

void tell_supervisor(wire::Request request) {
  const std::string bytes = wire::encode_request(std::move(request));
  while (true) {
    const Channel::Status status = supervisor_channel().send(bytes);
    if (status == Channel::Status::Done) return;
    if (status == Channel::Status::Closed) _exit(1);
    pollfd room{kGatewayChannelFd, POLLOUT, 0};
    poll(&room, 1, -1);
  }
}

void receive_orders(const std::function<void(wire::Order&, std::vector<Fd>&)>& obey) {
  Channel::Message message;
  for (int count = 0; count < kOrdersPerTurn; ++count) {
    const Channel::Status status = supervisor_channel().receive(message);
    if (status == Channel::Status::WouldBlock) return;
    if (status == Channel::Status::Closed) _exit(1);
    std::optional<wire::Order> order = wire::decode_order(message.bytes);
    if (!order) throw Error("it is from another build than corral");
    obey(*order, message.fds);
  }
}

}  // namespace corral
