#pragma once

#include <map>
#include <memory>

#include "network/company_proxy.h"
#include "network/dialer/dialer.h"
#include "network/dialer/gateway_link.h"
#include "network/dialer/network_acl.h"
#include "network/dialer/resolver.h"
#include "network/dialer/special_addresses.h"
#include "network/network.h"
#include "network/secrets/broker_link.h"
#include "record/event.h"

namespace corral::network {

// Every open connection. Each is judged, perhaps put to the user, resolved, checked by address,
// dialled, handed to the gateway, and logged once when it ends.
class ConnectionManager {
 public:
  static constexpr std::size_t kMaxConnections = 4096;

  struct Parts {
    EventLoop& loop;
    record::EventSink& log;
    NetworkAcl& rules;
    const RunSecrets& secrets;
    GatewayLink& gateway;
    std::optional<policy::RepositoryGrant> repository;
    std::chrono::seconds min_package_age;
  };

  ConnectionManager(Parts parts, CompanyProxies proxies);

  // After the launch. An empty `ask` refuses unknown hosts.
  void start(std::size_t most_connections, Network::Ask ask);

  // Whether a connection to the target is worth accepting. Logs why not.
  bool admits(const protocol::HostPort& target);
  bool has_room(const protocol::HostPort& target);
  [[nodiscard]] bool would_ask(const Verdict& verdict) const;

  void connect(const protocol::HostPort& target, Fd client);
  void serve_proxy(Fd client, const std::string& password = "");  // that the client must give
  void connect_inward(const policy::Setting<policy::PortMapping>& port, Fd client,
                      sandbox::Sandbox& sandbox);

  // The gateway's requests. False if it had no business asking.
  bool handle(const protocol::wire::Dial& request);
  bool handle(const protocol::wire::RequestEnded& request);
  bool handle(const protocol::wire::Closed& request);

  // Runs `done` once no connection is still being set up.
  void when_settled(std::function<void()> done);
  [[nodiscard]] bool empty() const { return calls_.empty(); }
  void close_all(const std::string& reason);

 private:
  enum class Stage { ProxyGreeting, Asking, Dialling, Carried };

  struct Call {
    protocol::wire::Id id = 0;
    Stage stage = Stage::Dialling;
    protocol::HostPort target;
    Fd client;  // empty once the gateway has it
    std::string rule;
    bool is_private = false;
    bool logged = false;
    std::unique_ptr<Dialer> dialer;
  };

  Call& add_call(protocol::HostPort target, Fd client);
  Call* find(protocol::wire::Id id, Stage stage);
  void judge(Call& call);
  void ask_about(Call& call);
  void take_answer(const protocol::HostPort& target, bool allowed);
  void check_addresses(Call& call, const Resolved& resolved);
  std::string_view why_private(const IpAddress& address);
  void dial_proxy(Call& call, const CompanyProxy& proxy);
  void dial(Call& call, std::vector<Endpoint> endpoints, const CompanyProxy* proxy);
  void carry(Call& call, Fd server, const CompanyProxy* proxy);
  void turn_away(Call& call, const Verdict& verdict);
  void fail(Call& call, const std::string& reason);
  void hand_over(Call& call, protocol::wire::Carry order, Fd server);
  void record(const protocol::HostPort& target, const Verdict& verdict);
  void record_end(const Call& call, const protocol::wire::Result& result);
  void check_settled();

  Parts parts_;
  CompanyProxies proxies_;
  Resolver resolver_;
  OwnAddresses own_addresses_;
  std::size_t most_connections_ = 0;
  Network::Ask ask_;
  std::map<protocol::HostPort, std::vector<protocol::wire::Id>> questions_;
  std::function<void()> settled_;
  std::map<protocol::wire::Id, Call> calls_;
  protocol::wire::Id last_id_ = 0;
};

}  // namespace corral::network
