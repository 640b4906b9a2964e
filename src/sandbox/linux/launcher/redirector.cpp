#include "sandbox/linux/launcher/redirector.h"

// clang-format off: the kernel's headers must find the C library's types already there
#include <netinet/in.h>
#include <netinet/tcp.h>
// clang-format on
#include <linux/netfilter.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_queue.h>
#include <linux/netlink.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/error.h"
#include "base/report.h"
#include "base/tcp.h"
#include "sandbox/linux/redirect/netlink.h"

namespace corral::sandbox {
namespace {

constexpr int kBacklog = 4096;
constexpr int kServedPerTurn = 64;
constexpr std::chrono::milliseconds kPauseAfterFailure(100);

std::optional<Endpoint> destination_of(std::string_view packet) {
  ByteReader reader(packet);
  const auto first = reader.number<std::uint8_t>();
  Endpoint destination;
  if (first >> 4 == 4) {
    reader.take(15);
    destination.address = IpAddress::v4(reader.number<std::uint32_t>());
    reader.take((first & 0xfU) * 4 - 20);  // options
  } else {
    reader.take(5);
    if (reader.number<std::uint8_t>() != IPPROTO_TCP) return std::nullopt;
    reader.take(17);
    std::ranges::copy(reader.take(16), destination.address.bytes.begin());
  }
  reader.take(2);  // the source port
  destination.port = reader.number<std::uint16_t>();
  return reader.ok() ? std::optional(destination) : std::nullopt;
}

std::optional<Endpoint> dialled_by(const Fd& client, const Endpoint& peer) {
  constexpr int kOriginalDestination = 80;  // SO_ORIGINAL_DST, and its twin for IPv6
  SocketAddress address;
  address.length = peer.address.is_v4() ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  if (getsockopt(client.get(), peer.address.is_v4() ? IPPROTO_IP : IPPROTO_IPV6,
                 kOriginalDestination, address.get(), &address.length) < 0) {
    return std::nullopt;
  }
  return Endpoint::from(address.get(), address.length);
}

}  // namespace

Redirector::Redirector(RedirectSockets sockets, Fd listener, bool has_nat, EventLoop& loop,
                       Egress& egress)
    : sockets_(std::move(sockets)),
      listener_(std::move(listener)),
      has_nat_(has_nat),
      loop_(loop),
      egress_(egress),
      queued_(loop.on_readable(sockets_.queue.get(), [this] { judge_queued(); })) {
  if (has_nat_) open_way_out();
  egress_.watch_loopback_routes([this](const Egress::LoopbackRoute& route) {
    open_way_out();
    add_loopback_route(sockets_.rules, route);
  });
}

void Redirector::open_way_out() {
  if (listens_) return;
  if (!has_nat_) add_nat(sockets_.rules);
  has_nat_ = true;
  const int on = 1;  // each accepted socket inherits it
  setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  check(listen(listener_.get(), kBacklog), "listen for connections out");
  listens_ = true;
  watch_listener();
}

bool Redirector::lets_out(std::string_view packet) {
  const std::optional<Endpoint> destination = destination_of(packet);
  if (!destination || egress_.route(*destination) != Egress::Route::Outside) return false;
  try {
    open_way_out();
  } catch (const SystemError& failure) {
    if (!std::exchange(has_complained_, true)) {
      report(Error(failure.what(), {{"start the run with its rule", "--allow HOST"}}));
    }
  }
  return listens_;
}

void Redirector::judge_queued() {
  constexpr std::size_t kHeaderBytes = sizeof(nlmsghdr) + sizeof(nfgenmsg);
  std::array<char, 1024> buffer{};
  for (int count = 0; count < kServedPerTurn; ++count) {
    const ssize_t size = recv(sockets_.queue.get(), buffer.data(), buffer.size(), 0);
    if (size < 0 && errno != ENOBUFS) return;
    if (size < static_cast<ssize_t>(kHeaderBytes)) continue;
    const auto attributes = std::string_view(buffer.data(), size).substr(kHeaderBytes);
    const std::string_view id = netlink::find_attribute(attributes, NFQA_PACKET_HDR).substr(0, 4);
    const std::string_view packet = netlink::find_attribute(attributes, NFQA_PAYLOAD);
    if (packet.empty()) continue;
    const bool goes_on = lets_out(packet);
    // A refused packet passes the rules again, and now has the mark that they reset.
    std::string answer = netlink::attribute(
        NFQA_VERDICT_HDR, netlink::bytes_of(htonl(goes_on ? NF_ACCEPT : NF_REPEAT)).append(id));
    if (!goes_on) answer += netlink::big_endian(NFQA_MARK, kRefusedMark);
    answer = netlink::netfilter_request(NFNL_SUBSYS_QUEUE << 8 | NFQNL_MSG_VERDICT, 0, AF_UNSPEC,
                                        kRedirectQueue, answer);
    write_insistently(sockets_.queue.get(), answer);  // TCP sends no more while this one is queued
    // The handshake is usually over by now, and the next verdict must count this connection.
    if (goes_on) accept_waiting();
  }
}

void Redirector::watch_listener() {
  accepting_ = loop_.on_readable(listener_.get(), [this] { accept_waiting(); });
}

void Redirector::accept_waiting() {
  for (int count = 0; count < kBacklog; ++count) {
    SocketAddress from;
    Fd client(accept4(listener_.get(), from.get(), &from.length, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) {
      // Out of descriptors or memory, the listener would stay readable and the loop would spin.
      if (errno != EAGAIN)
        accepting_ = loop_.after(kPauseAfterFailure, [this] { watch_listener(); });
      return;
    }
    const Endpoint peer = Endpoint::from(from.get(), from.length).value_or(Endpoint{});
    if (const std::optional<Endpoint> destination = dialled_by(client, peer)) {
      egress_.accept(*destination, std::move(client));
    } else {
      reset_on_close(client.get(), true);
    }
  }
}

void Redirector::serve_waiting() {
  judge_queued();
  if (listens_) accept_waiting();
}

bool Redirector::exempt(const Fd& socket) {
  return setsockopt(socket.get(), SOL_SOCKET, SO_MARK, &kInwardMark, sizeof kInwardMark) == 0;
}

}  // namespace corral::sandbox
