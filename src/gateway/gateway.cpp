#include "gateway/gateway.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "gateway/dns_stub.h"
#include "gateway/platform.h"
#include "gateway/serve.h"
#include "gateway/supervisor.h"

namespace corral {
namespace {

// For what the command sent just before it ended.
constexpr std::chrono::seconds kLastUploads(1);

class Gateway {
 public:
  explicit Gateway(Fd channel) : channel_(std::move(channel)) { await_orders(); }

 private:
  void await_orders() {
    channel_.when_readable([this] {
      receive_orders([this](wire::Order& order, std::vector<Fd>& fds) {
        std::visit([&](auto& body) { this->obey(body, fds); }, order);
      });
      await_orders();
    });
  }

  void obey(wire::ServeDns& /*order*/, std::vector<Fd>& fds) {
    dns_ = std::make_unique<DnsStub>(std::move(fds.at(0)));
  }

  void obey(wire::Answer& order, std::vector<Fd>& /*fds*/) {
    if (dns_) dns_->answer(order);
  }

  void obey(wire::MakeAuthority& order, std::vector<Fd>& /*fds*/) {
    tls_ = std::make_unique<TlsOpener>(order.hosts);
    tell_supervisor(wire::Authority{tls_->authority_certificate()});
  }

  void obey(wire::TrustRoots& order, std::vector<Fd>& /*fds*/) {
    if (tls_) tls_->trust(std::move(order.certificates));
  }

  void obey(wire::Carry& order, std::vector<Fd>& fds) {
    const wire::Id id = order.id;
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

  void obey(wire::Finish& /*order*/, std::vector<Fd>& /*fds*/) {
    finishing_ = Timer(kLastUploads, [this] { finish(); });
    finish_if_quiet();
  }

  void finish_if_quiet() {
    const auto is_uploading = [](const auto& entry) { return entry.second.is_uploading(); };
    if (finishing_.is_set() && std::ranges::none_of(connections_, is_uploading)) finish();
  }

  [[noreturn]] void finish() {
    connections_.clear();
    flush_reports();
    _exit(0);
  }

  Watched channel_;
  std::unique_ptr<DnsStub> dns_;
  std::unique_ptr<TlsOpener> tls_;
  std::map<wire::Id, Connection> connections_;
  Timer finishing_;
};

}  // namespace

void run_gateway() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  prepare_process();
  set_nonblocking(kGatewayChannelFd, true);
  Fd channel = duplicate(kGatewayChannelFd);
  open_reactor();
  confine_process();
  Gateway gateway(std::move(channel));
  run_reactor();
}

}  // namespace corral
