// A connection's way from the sandbox to the gateway. What follows is in connection_reports.cpp.

#include "network/dialer/connection_manager.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/tcp.h"
#include "base/test_switches.h"
#include "network/dialer/fake_addresses.h"
#include "network/secrets/github/access.h"
#include "protocol/package_paths.h"

namespace corral::network {
namespace {

using Job = protocol::wire::Carry::Job;

Job job_for(const protocol::HostPort& target, bool intercepts_tls) {
  if (target.host == "localhost") return intercepts_tls ? Job::CheckAddress : Job::Relay;
  return IpAddress::parse(target.host) ? Job::CheckAddress : Job::CheckName;
}

std::vector<Endpoint> at_port(const std::vector<IpAddress>& addresses, std::uint16_t port) {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(addresses.size());
  for (const IpAddress& address : addresses) endpoints.push_back({address, port});
  return endpoints;
}

}  // namespace

ConnectionManager::ConnectionManager(Parts parts, CompanyProxies proxies)
    : parts_(std::move(parts)), proxies_(std::move(proxies)), resolver_(parts_.loop) {}

void ConnectionManager::start(std::size_t most_connections, Network::Ask ask) {
  most_connections_ = most_connections;
  ask_ = std::move(ask);
}

bool ConnectionManager::would_ask(const Verdict& verdict) const {
  return ask_ && verdict.kind == Verdict::Kind::Unknown;
}

bool ConnectionManager::has_room(const protocol::HostPort& target) {
  if (parts_.gateway.lost()) {
    record(target, {.reason = "the gateway has stopped"});
  } else if (calls_.size() >= most_connections_) {
    const char* why = most_connections_ < kMaxConnections ? ", the most that ulimit -n allows" : "";
    record(target, {.reason = fmt::format("{} connections are open{}", most_connections_, why)});
  } else {
    return true;
  }
  return false;
}

bool ConnectionManager::admits(const protocol::HostPort& target) {
  Verdict verdict = parts_.rules.judge(target);
  if (const auto address = IpAddress::parse(target.host); address && verdict.allowed()) {
    try {
      verdict = parts_.rules.judge_address(target, *address, why_private(*address));
    } catch (const SystemError& error) {
      record(target, {.reason = error.what()});
      return false;
    }
  }
  if (verdict.allowed() || would_ask(verdict)) return has_room(target);
  record(target, verdict);
  return false;
}

ConnectionManager::Call& ConnectionManager::add_call(protocol::HostPort target, Fd client) {
  Call& call = calls_[++last_id_];
  call.id = last_id_;
  call.target = std::move(target);
  call.client = std::move(client);
  return call;
}

ConnectionManager::Call* ConnectionManager::find(protocol::wire::Id id, Stage stage) {
  const auto found = calls_.find(id);
  return found != calls_.end() && found->second.stage == stage ? &found->second : nullptr;
}

void ConnectionManager::connect(const protocol::HostPort& target, Fd client) {
  reset_on_close(client.get(), true);
  if (has_room(target)) judge(add_call(target, std::move(client)));
}

void ConnectionManager::serve_proxy(Fd client, const std::string& password) {
  const protocol::HostPort proxy{std::string(kProxyName)};
  reset_on_close(client.get(), true);
  if (!has_room(proxy)) return;
  send_without_delay(client.get());
  Call& call = add_call(proxy, std::move(client));
  hand_over(call, {.job = Job::ServeProxy, .client_password = password}, {});
  call.stage = Stage::ProxyGreeting;
}

void ConnectionManager::connect_inward(const policy::Setting<policy::PortMapping>& port, Fd client,
                                       sandbox::Sandbox& sandbox) {
  const protocol::HostPort target{"localhost", port.value.inside};
  reset_on_close(client.get(), true);
  if (!has_room(target)) return;
  send_without_delay(client.get());
  Call& call = add_call(target, std::move(client));
  call.rule = fmt::format("publish {} ({})", port.value.text(), port.origin.text());
  const std::vector<IpAddress> inside = {IpAddress::parse("127.0.0.1").value(),
                                         IpAddress::parse("::1").value(),
                                         IpAddress::v4(plan::kInsideAddress)};
  const auto open_inside = [&sandbox](int family) {
    try {
      return sandbox.open_socket_inside(family);
    } catch (const Error&) {
      errno = ENETUNREACH;
      return Fd();
    }
  };
  call.dialer = std::make_unique<Dialer>(
      parts_.loop, at_port(inside, target.port), open_inside, [this, &call](Dialer::Result result) {
        if (!result.socket) return fail(call, "nothing in the sandbox listens on this port");
        hand_over(call, {.job = Job::Relay}, std::move(result.socket));
      });
  call.dialer->start();
}

void ConnectionManager::judge(Call& call) {
  const Verdict verdict = parts_.rules.judge(call.target);
  if (would_ask(verdict)) return ask_about(call);
  if (!verdict.allowed()) return turn_away(call, verdict);
  call.stage = Stage::Dialling;
  call.rule = verdict.rule;
  resolver_.resolve(call.target.host, [this, id = call.id](const Resolved& resolved) {
    if (Call* waiting = find(id, Stage::Dialling)) check_addresses(*waiting, resolved);
  });
}

void ConnectionManager::ask_about(Call& call) {
  call.stage = Stage::Asking;
  const protocol::HostPort target = call.target;
  std::vector<protocol::wire::Id>& waiting = questions_[target];
  waiting.push_back(call.id);
  if (waiting.size() > 1) return;
  ask_(target.host, target.port, [this, target](bool allowed) { take_answer(target, allowed); });
}

void ConnectionManager::take_answer(const protocol::HostPort& target, bool allowed) {
  const auto question = questions_.extract(target);
  if (question.empty()) return;
  if (allowed && parts_.rules.judge(target).kind == Verdict::Kind::Unknown) {
    parts_.rules.add(
        policy::parse_network_rule(target.text(), {policy::Origin::Layer::Flag, "--ask"}));
  }
  for (const protocol::wire::Id id : question.mapped()) {
    Call* call = find(id, Stage::Asking);
    if (call == nullptr) continue;
    if (allowed) {
      judge(*call);
    } else {
      turn_away(*call, {.reason = "the user did not allow it", .fix = allow_flag(target, false)});
    }
  }
}

std::string_view ConnectionManager::why_private(const IpAddress& address) {
  const std::string_view use = special_use(address);
  return (use.empty() || use == kPrivateUse) && own_addresses_.contains(address)
             ? "an address of this machine or its network"
             : use;
}

void ConnectionManager::check_addresses(Call& call, const Resolved& resolved) {
  const CompanyProxy* proxy = proxies_.for_target(call.target);
  std::vector<IpAddress> passed;
  std::optional<Verdict> refusal;
  for (const IpAddress& address : resolved.addresses) {
    std::string_view special;
    try {
      special = why_private(address);
    } catch (const SystemError& error) {
      return fail(call, error.what());
    }
    Verdict verdict = parts_.rules.judge_address(call.target, address, special);
    if (verdict.allowed()) {
      passed.push_back(address);
      call.is_private = call.is_private || !special.empty();
      call.rule = std::move(verdict.rule);
    } else if (!refusal) {
      refusal = std::move(verdict);
    }
  }
  // A proxy picks the address itself, so there every one must pass. Behind a proxy, the host
  // often cannot resolve outside names at all.
  if (refusal && (passed.empty() || proxy != nullptr)) return turn_away(call, *refusal);
  if (proxy != nullptr) return dial_proxy(call, *proxy);
  if (passed.empty()) return fail(call, "the host cannot resolve it: " + resolved.failure);
  dial(call, at_port(passed, call.target.port), nullptr);
}

void ConnectionManager::dial_proxy(Call& call, const CompanyProxy& proxy) {
  resolver_.resolve(proxy.address.host, [this, id = call.id, &proxy](const Resolved& resolved) {
    Call* waiting = find(id, Stage::Dialling);
    if (waiting == nullptr) return;
    if (resolved.addresses.empty()) {
      return fail(*waiting, fmt::format("cannot resolve the proxy {}: {}", proxy.address.host,
                                        resolved.failure));
    }
    dial(*waiting, at_port(resolved.addresses, proxy.address.port), &proxy);
  });
}

void ConnectionManager::dial(Call& call, std::vector<Endpoint> endpoints,
                             const CompanyProxy* proxy) {
  const auto done = [this, &call, proxy](Dialer::Result result) {
    if (result.socket) return carry(call, std::move(result.socket), proxy);
    const std::string whom = proxy == nullptr ? "" : " to the proxy " + proxy->address.text();
    fail(call, fmt::format("cannot connect{}: {}", whom, std::strerror(result.error)));
  };
  call.dialer = std::make_unique<Dialer>(parts_.loop, std::move(endpoints), open_tcp_socket, done);
  call.dialer->start();
}

void ConnectionManager::carry(Call& call, Fd server, const CompanyProxy* proxy) {
  using Via = protocol::wire::Carry::Via;
  keep_alive(server.get());
  protocol::wire::Carry order;
  order.request_rules = parts_.rules.request_rules(call.target, call.is_private);
  parts_.secrets.describe(call.target, call.is_private, order);
  order.repository = scopes_for(parts_.repository, call.target, order.placeholders);
  if (is_dropped("request-checks")) order = {.repository = order.repository};
  if (protocol::dates_its_packages(call.target.host)) {
    order.min_age_seconds = static_cast<std::uint32_t>(parts_.min_package_age.count());
  }
  order.job = job_for(call.target, order.intercepts_tls());
  if (order.job == Job::CheckAddress) {
    order.denied_hosts = parts_.rules.denied_hosts(call.target.port);
  }
  if (order.intercepts_tls()) order.fix = allow_flag(call.target, call.is_private);
  if (proxy != nullptr) {
    // Proxies refuse a tunnel to port 80.
    order.via = call.target.port == 80 ? Via::ProxyRequests : Via::ProxyTunnel;
    order.proxy_credential = proxy->credential;
  }
  hand_over(call, std::move(order), std::move(server));
}

void ConnectionManager::turn_away(Call& call, const Verdict& verdict) {
  record(call.target, verdict);
  call.logged = true;
  const Job job = verdict.allowed() ? Job::Fail : Job::Refuse;
  hand_over(call, {.job = job, .reason = verdict.reason, .fix = verdict.fix}, {});
}

void ConnectionManager::fail(Call& call, const std::string& reason) {
  turn_away(call, {Verdict::Kind::Allowed, call.rule, reason});
}

void ConnectionManager::hand_over(Call& call, protocol::wire::Carry order, Fd server) {
  order.id = call.id;
  order.host = call.target.host;
  order.port = call.target.port;
  if (order.intercepts_tls() || !order.denied_hosts.empty()) {
    if (protocol::wire::encode_order(order).size() > Channel::kMaxBytes) {
      return turn_away(call, {.reason = "the rules for this host take more than 32 KB"});
    }
  }
  if (server) reset_on_close(server.get(), true);
  call.stage = Stage::Carried;
  call.dialer.reset();
  parts_.gateway.send(order, std::move(call.client), std::move(server));
  check_settled();
}

void ConnectionManager::when_settled(std::function<void()> done) {
  settled_ = std::move(done);
  check_settled();
}

void ConnectionManager::check_settled() {
  const auto is_dialling = [](const auto& entry) { return entry.second.stage == Stage::Dialling; };
  if (settled_ && std::ranges::none_of(calls_, is_dialling)) std::exchange(settled_, nullptr)();
}

}  // namespace corral::network
