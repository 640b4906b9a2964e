#include "network/network.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "base/report.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/environment.h"
#include "network/dialer/connection_manager.h"
#include "network/dialer/fake_addresses.h"
#include "network/dialer/local_proxy.h"
#include "network/dialer/published_port.h"
#include "network/system_calls.h"
#include "network/trust_store.h"
#include "policy/floor.h"
#include "policy/preset_hosts.h"
#include "protocol/last_uploads.h"
#include "protocol/package_paths.h"

namespace corral::network {
namespace {

constexpr rlim_t kMaxConnections = ConnectionManager::kMaxConnections;
constexpr rlim_t kDescriptorsPerConnection = 1 + Dialer::kMaxAttempts;
constexpr rlim_t kSpareDescriptors = 256;
constexpr std::size_t kRootBytesPerOrder = Channel::kMaxBytes / 2;
// For the last connections to be dialled, and for each sign of life from the gateway after that.
constexpr std::chrono::seconds kFinishTimeout(2);

// A bad proxy setting does not stop a run that has no network. `corral allow` then refuses.
CompanyProxies read_proxies(const plan::NetworkSpec& spec, const host::Environment& host) {
  try {
    return CompanyProxies(host, spec.rules.floor.get());
  } catch (const Error&) {
    if (spec.leads_out()) throw;
    return {};
  }
}

std::vector<std::string> intercepted_hosts(const plan::NetworkSpec& spec,
                                           const RunSecrets& secrets) {
  std::vector<policy::NetworkRule> rules = secrets.hosts();
  std::ranges::copy_if(spec.rules.allow, std::back_inserter(rules), &policy::NetworkRule::is_http);
  std::vector<std::string> hosts;
  const auto add = [&](const std::string& host) {
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  };
  for (const policy::NetworkRule& rule : rules) add(host_pattern(rule));
  if (spec.presets_may_come) std::ranges::for_each(policy::preset_hosts(), add);
  if (spec.min_package_age.count() > 0 && spec.leads_out()) {
    hosts.insert(hosts.end(), protocol::kNpmHosts.begin(), protocol::kNpmHosts.end());
    hosts.insert(hosts.end(),
                 {std::string(protocol::kPypiIndexHost), std::string(protocol::kPypiFileHost)});
  }
  return hosts;
}

// After the launch, so that the command does not inherit the raised limit.
std::size_t make_room_for_connections() {
  rlimit files{};
  check(getrlimit(RLIMIT_NOFILE, &files), "read the descriptor limit");
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 4 * kMaxConnections));
  check(setrlimit(RLIMIT_NOFILE, &files), "raise the descriptor limit");
  const rlim_t spare = std::min(kSpareDescriptors, files.rlim_cur / 2);
  return std::min(kMaxConnections, (files.rlim_cur - spare) / kDescriptorsPerConnection);
}

bool is_this_machine(const IpAddress& address) {
  static const Subnet four = Subnet::parse("127.0.0.0/8").value();
  static const Subnet six = Subnet::parse("::/127").value();
  return four.contains(address) || six.contains(address) || address == IpAddress::v4(0);
}

class GatewayNetwork final : public Network {
 public:
  GatewayNetwork(const plan::NetworkSpec& spec, const host::Locations& locations,
                 RunSecrets secrets, EventLoop& loop, record::EventSink& log,
                 const host::Environment& host, StartedGateway* started)
      : loop_(loop),
        log_(log),
        asks_(spec.ask.value),
        rules_(spec.rules),
        secrets_(std::move(secrets)),
        gateway_(locations.gateway, loop,
                 {[this](protocol::wire::Request& request) { return dispatch(request); },
                  [this](const std::string& why) { close_network(why); }}),
        connections_({loop, log, rules_, secrets_, gateway_, spec.repository, spec.min_package_age},
                     read_proxies(spec, host)) {
    if ((spec.leads_out() || !spec.publish.empty()) &&
        access(locations.gateway.c_str(), X_OK) < 0) {
      throw_if_shortage("run", locations.gateway);
      throw Error(SystemError("run " + locations.gateway, errno).what(),
                  {{"install corral again", "cmake --install build"}});
    }
    if (started != nullptr) gateway_.take_over(*started);
    for (const auto& port : spec.publish) published_.add(port);
    const host::Environment guarded = without_writable_roots(host, WritablePaths(spec, locations));
    provisions_.environment = secrets_.placeholders();
    if (!spec.rules.closed) intercepted_hosts_ = intercepted_hosts(spec, secrets_);
    if (!intercepted_hosts_.empty()) {
      prepare_interception(host, secrets_.empty() ? host : guarded, spec.passed);
      if (Fd broker = secrets_.gateways_end())
        gateway_.send(protocol::wire::UseBroker{}, std::move(broker));
    } else if (spec.leads_out() && has_own_roots(host)) {
      provide_roots(read_roots(host), host, spec.passed, provisions_);
    }
    if (spec.by_proxy && !spec.rules.closed) proxy_.emplace().provide(spec.passed, provisions_);
  }

  plan::Provisions take_provisions() override { return std::move(provisions_); }

  void attach(sandbox::Sandbox& sandbox, Ask ask) override {
    if (!secrets_.empty()) hide_own_memory();
    connections_.start(make_room_for_connections(), asks_ ? std::move(ask) : nullptr);
    dns_socket_ = sandbox.take_dns_socket();
    first_lookup_ = loop_.on_readable(dns_socket_.get(), [this] {
      first_lookup_.cancel();
      gateway_.send(protocol::wire::ServeDns{}, std::move(dns_socket_));
    });
    if (proxy_) {
      proxy_->serve(loop_, [this, &sandbox](Fd client) {
        const bool is_ours = sandbox.made_connection(client);
        connections_.serve_proxy(std::move(client), is_ours ? "" : proxy_->password());
      });
    }
    serve_published(sandbox);
  }

  policy::PortMapping publish(const policy::Setting<policy::PortMapping>& port,
                              sandbox::Sandbox& sandbox) override {
    if (gateway_.lost()) throw Error("the gateway has stopped, so the network stays closed");
    if (rules_.floor() != nullptr)
      policy::refuse_if_forbidden(*rules_.floor(), "publish", port.origin);
    const policy::PortMapping made = published_.add(port);
    serve_published(sandbox);
    return made;
  }

  [[nodiscard]] std::vector<policy::Setting<policy::PortMapping>> published() const override {
    return published_.all();
  }

  void watch_loopback_routes(const std::function<void(const LoopbackRoute&)>& add) override {
    add_loopback_route_ = add;
    for (const policy::NetworkRule& rule : rules_.allowing()) route_loopback_by(rule);
  }

  Route route(const Endpoint& destination) override {
    if (destination.address == IpAddress::v4(plan::kInsideAddress)) return Route::Inside;
    const protocol::HostPort target = target_at(destination);
    if (is_this_machine(destination.address) && !rules_.names_loopback(target)) {
      return Route::Inside;
    }
    const bool admitted =
        target.host == kProxyName ? connections_.has_room(target) : connections_.admits(target);
    routed_outside_ = routed_outside_ || admitted;
    return admitted ? Route::Outside : Route::Refused;
  }

  void accept(const Endpoint& destination, Fd client) override {
    const protocol::HostPort target = target_at(destination);
    if (target.host == kProxyName) return connections_.serve_proxy(std::move(client));
    connections_.connect(target, std::move(client));
  }

  void allow(const policy::NetworkRule& rule) override {
    if (gateway_.lost()) throw Error("the gateway has stopped, so the network stays closed");
    if (rule.is_http() && std::ranges::count(intercepted_hosts_, host_pattern(rule)) == 0) {
      throw Error(
          "a rule with methods or paths needs a new run, as this run's CA lacks its host",
          {{"to allow every request instead", "corral allow RUN " + shell_quote(rule.text())},
           {"a run can take presets if it has a name", "--name NAME"}});
    }
    [[maybe_unused]] const CompanyProxies usable(host::host_environment(), rules_.floor());
    rules_.check_addable(rule);
    route_loopback_by(rule);
    rules_.add(rule);
  }

  void finish() override {
    finishing_ = true;
    add_loopback_route_ = nullptr;
    first_lookup_.cancel();
    published_.clear();
    proxy_.reset();
    if (routed_outside_) {
      // One more turn: the command's last connection may not have come to accept() yet.
      const EventLoop::Wait turn = loop_.after({}, [this] { loop_.stop(); });
      loop_.run();
    }
    if (!connections_.empty() && !gateway_.lost()) {
      const EventLoop::Wait deadline =
          loop_.after(2 * kFinishTimeout + protocol::kLastUploadsTimeout, [this] { loop_.stop(); });
      wait_for_gateway();
      connections_.when_settled([this] { gateway_.send(protocol::wire::Finish{}); });
      loop_.run();
    }
    silence_.cancel();
    gateway_.stop();
    connections_.close_all("the command ended first");
  }

 private:
  void serve_published(sandbox::Sandbox& sandbox) {
    published_.serve(loop_, [this, &sandbox](const auto& port, Fd client) {
      connections_.connect_inward(port, std::move(client), sandbox);
    });
  }

  void route_loopback_by(const policy::NetworkRule& rule) const {
    if (add_loopback_route_) std::ranges::for_each(loopback_routes(rule), add_loopback_route_);
  }

  void wait_for_gateway() {
    silence_ = loop_.after(kFinishTimeout, [this] { loop_.stop(); });
  }

  // `trusted` names the roots that servers must chain to.
  void prepare_interception(const host::Environment& host, const host::Environment& trusted,
                            const host::Environment& passed) {
    gateway_.order_authority(intercepted_hosts_);
    std::vector<std::string> roots = read_roots(trusted);
    std::string authority = gateway_.await_authority();
    protocol::wire::TrustRoots order;
    std::size_t size = 0;
    for (const std::string& root : roots) {
      order.certificates.push_back(root);
      if ((size += root.size()) < kRootBytesPerOrder && &root != &roots.back()) continue;
      gateway_.send(std::exchange(order, {}));
      size = 0;
    }
    for (const auto& [name, value] : host) {
      if (trusted.contains(name)) continue;
      report(Error(
          fmt::format("a sandbox can write {}, so it does not vouch for hosts that get a secret",
                      value),
          {{"if it must", "set " + name + " to a copy outside the project"}}));
      roots = read_roots(host);
      break;
    }
    roots.push_back(std::move(authority));
    provide_roots(roots, host, passed, provisions_);
  }

  [[nodiscard]] protocol::HostPort target_at(const Endpoint& destination) const {
    const IpAddress& address = destination.address;
    if (const std::string* name = fake_addresses_.name_at(address))
      return {*name, destination.port};
    if (address == IpAddress::v4(kProxyAddress)) return {std::string(kProxyName), destination.port};
    static const IpAddress six = IpAddress::parse("::1").value();
    const bool is_localhost = address == IpAddress::v4(INADDR_LOOPBACK) || address == six;
    return {is_localhost ? "localhost" : address.text(), destination.port};
  }

  // The table of what the gateway may ask: a lookup, and what the connection manager has a handler
  // for.
  bool dispatch(protocol::wire::Request& request) {
    if (const auto* lookup = std::get_if<protocol::wire::Lookup>(&request)) return answer(*lookup);
    if (finishing_ && std::holds_alternative<protocol::wire::StillSending>(request)) {
      wait_for_gateway();
      return true;
    }
    return std::visit(
        [this](const auto& body) {
          if constexpr (requires { connections_.handle(body); }) return connections_.handle(body);
          return false;
        },
        request);
  }

  bool answer(const protocol::wire::Lookup& lookup) {
    if (protocol::canonical_host(lookup.name) != lookup.name || IpAddress::parse(lookup.name))
      return false;
    gateway_.send(protocol::wire::Answer{lookup.lookup, address_for(lookup.name)});
    return true;
  }

  std::uint32_t address_for(const std::string& name) {
    if (name == kProxyName) return kProxyAddress;
    if (name == "localhost" || (name.ends_with(".localhost") && !rules_.names(name))) {
      return INADDR_LOOPBACK;
    }
    const Verdict verdict = rules_.judge_lookup(name);
    // Resolvers give up in seconds, so it is the connection that waits for the user.
    if (connections_.would_ask(verdict)) return fake_addresses_.address_for(name);
    log_.add({.kind = record::Event::Kind::Lookup,
              .allowed = verdict.allowed(),
              .host = name,
              .rule = verdict.rule,
              .reason = verdict.reason,
              .fix = verdict.fix});
    return verdict.allowed() ? fake_addresses_.address_for(name) : 0;
  }

  void close_network(const std::string& why) {
    first_lookup_.cancel();
    dns_socket_.reset();
    published_.clear();
    connections_.close_all("the gateway stopped");
    if (finishing_) loop_.stop();
    if (finishing_ && why.empty()) return;
    report(fmt::format(
        "the gateway stopped ({}), so the network is closed for the rest of this run", why));
  }

  EventLoop& loop_;
  record::EventSink& log_;
  bool asks_;
  bool finishing_ = false;
  bool routed_outside_ = false;
  NetworkAcl rules_;
  RunSecrets secrets_;
  GatewayLink gateway_;
  ConnectionManager connections_;
  FakeAddresses fake_addresses_;
  std::function<void(const LoopbackRoute&)> add_loopback_route_;
  PublishedPorts published_;
  std::optional<LocalProxy> proxy_;
  std::vector<std::string> intercepted_hosts_;
  plan::Provisions provisions_;
  Fd dns_socket_;
  EventLoop::Wait first_lookup_;
  EventLoop::Wait silence_;
};

}  // namespace

std::unique_ptr<Network> prepare_network(const plan::NetworkSpec& spec,
                                         const host::Locations& locations, RunSecrets secrets,
                                         EventLoop& loop, record::EventSink& log,
                                         StartedGateway* gateway) {
  return std::make_unique<GatewayNetwork>(spec, locations, std::move(secrets), loop, log,
                                          host::host_environment(), gateway);
}

}  // namespace corral::network
