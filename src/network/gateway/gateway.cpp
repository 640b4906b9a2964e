#include "network/gateway/gateway.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "network/gateway/dns_stub.h"
#include "network/gateway/platform.h"
#include "network/gateway/serve.h"
#include "network/gateway/supervisor.h"
#include "protocol/last_uploads.h"

namespace corral::network {
namespace {

// After the command's end, connections that have moved nothing for so long have no more to send.
constexpr std::chrono::seconds kStillness(1);

class Gateway {
 public:
  explicit Gateway(Fd channel) : channel_(std::move(channel)) { await(channel_, receive_orders); }

  void prepare_to_intercept() { prepared_ = std::make_unique<TlsInterceptor>(); }

 private:
  void await(Watched& channel, void (*receive)(const Obey&)) {
    channel.when_readable([this, &channel, receive] {
      receive([this](protocol::wire::Order& order, std::vector<Fd>& fds) {
        std::visit([&](auto& body) { this->obey(body, fds); }, order);
      });
      await(channel, receive);
    });
  }

  void obey(protocol::wire::UseBroker& /*order*/, std::vector<Fd>& fds) {
    use_broker(fds.at(0).get());
    broker_ = Watched(std::move(fds[0]));  // never closed, as the process ends with _exit()
    await(broker_, receive_brokers_answers);
  }

  void obey(protocol::wire::ServeDns& /*order*/, std::vector<Fd>& fds) {
    dns_ = std::make_unique<DnsStub>(std::move(fds.at(0)));
  }

  void obey(protocol::wire::Answer& order, std::vector<Fd>& /*fds*/) {
    if (dns_) dns_->answer(order);
  }

  void obey(protocol::wire::MakeAuthority& order, std::vector<Fd>& /*fds*/) {
    tls_ = prepared_ ? std::move(prepared_) : std::make_unique<TlsInterceptor>();
    tell_supervisor(protocol::wire::Authority{tls_->make_authority(order.hosts)});
  }

  void obey(protocol::wire::TrustRoots& order, std::vector<Fd>& /*fds*/) {
    if (tls_) tls_->trust(std::move(order.certificates));
  }

  void obey(protocol::wire::Carry& order, std::vector<Fd>& fds) {
    const protocol::wire::Id id = order.id;
    if (const auto known = connections_.find(id); known != connections_.end()) {
      return known->second.deliver(std::move(order), fds);
    }
    Connection::Events events{.upload_done =
                                  [this] {
                                    if (finishing_.is_set()) post([this] { finish_if_quiet(); });
                                  },
                              .ended =
                                  [this, id] {
                                    post([this, id] {
                                      connections_.erase(id);
                                      finish_if_quiet();
                                    });
                                  }};
    Connection& connection =
        connections_.try_emplace(id, std::move(order), fds, tls_.get(), std::move(events))
            .first->second;
    connection.start_upload(serve(connection));
  }

  template <typename Reply>  // a SecretValue or an OwnReply
  void obey(Reply& order, std::vector<Fd>& /*fds*/) {
    const auto known = connections_.find(order.id);
    if (known != connections_.end()) known->second.deliver(std::move(order));
  }

  void obey(protocol::wire::Finish& /*order*/, std::vector<Fd>& /*fds*/) {
    finish_when_still(protocol::kLastUploadsTimeout / kStillness);
    finish_if_quiet();
  }

  [[nodiscard]] std::uint64_t bytes_written() const {
    std::uint64_t total = 0;
    for (const auto& [id, connection] : connections_) {
      total += connection.client.bytes_written() + connection.server.bytes_written();
    }
    return total;
  }

  // Outside, the kernel goes on sending what a command wrote before it ended.
  void finish_when_still(std::int64_t turns_left) {
    finishing_ = Timer(kStillness, [this, turns_left, before = bytes_written()] {
      const auto is_backed_up = [](const auto& entry) { return entry.second.is_backed_up(); };
      const bool is_busy =
          bytes_written() != before || std::ranges::any_of(connections_, is_backed_up);
      if (is_busy && turns_left > 1) {
        tell_supervisor(protocol::wire::StillSending{});
        return finish_when_still(turns_left - 1);
      }
      for (auto& [id, connection] : connections_) {
        if (!connection.is_backed_up()) continue;
        connection.abort(Refusal(Refusal::Cause::Server, std::string(protocol::kLastUploadCut)));
      }
      finish();
    });
  }

  void finish_if_quiet() {
    const auto is_busy = [](const auto& entry) {
      return entry.second.is_uploading() || entry.second.is_backed_up();
    };
    if (finishing_.is_set() && std::ranges::none_of(connections_, is_busy)) finish();
  }

  [[noreturn]] void finish() {
    connections_.clear();
    flush_reports();
    _exit(0);
  }

  Watched channel_;
  Watched broker_;
  std::unique_ptr<DnsStub> dns_;
  std::unique_ptr<TlsInterceptor> prepared_;
  std::unique_ptr<TlsInterceptor> tls_;
  std::map<protocol::wire::Id, Connection> connections_;
  Timer finishing_;
};

}  // namespace

void run_gateway(bool will_intercept) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  prepare_process();
  set_nonblocking(protocol::kGatewayChannelFd, true);
  Fd channel = duplicate(protocol::kGatewayChannelFd);
  open_reactor();
  confine_process();
  Gateway gateway(std::move(channel));
  if (will_intercept) gateway.prepare_to_intercept();
  run_reactor();
}

}  // namespace corral::network
