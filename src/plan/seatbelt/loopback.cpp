// A Mac has one loopback for the host and the sandbox, so each port on it is a rule.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "plan/seatbelt/plan.h"
#include "policy/keys_macos.h"

namespace corral::plan {
namespace {

bool covers_loopback(const policy::NetworkRule& rule) {
  return rule.matches_host("localhost") ||
         (rule.kind == policy::NetworkRule::Kind::Addresses &&
          (rule.matches_host("127.0.0.1") || rule.matches_host("::1")));
}

void add_rule_ports(const policy::NetworkRule& rule, std::set<std::uint16_t>& ports) {
  if (rule.ports.empty()) ports.insert(policy::kEveryPort);
  ports.insert(rule.ports.begin(), rule.ports.end());
}

// Clients go straight to localhost, so the gateway never sees those requests.
[[noreturn]] void refuse_intercepted_localhost(const policy::Origin& origin) {
  throw policy::error_at(origin,
                         "on macOS, requests to localhost do not pass the gateway, so they can "
                         "take no methods, paths or secrets",
                         {{"fix",
                           "allow the whole port, or reach the server by another name with "
                           "--allow-private"}});
}

void plan_host_ports(const policy::Policy& policy, SeatbeltSpec& seatbelt) {
  for (const policy::NetworkRule& rule : policy.network.deny) {
    if (covers_loopback(rule)) add_rule_ports(rule, seatbelt.denied_ports);
  }
  if (policy.network.closed) return;
  for (const policy::NetworkRule& rule : policy.network.allow) {
    if (rule.kind != policy::NetworkRule::Kind::Localhost) continue;
    if (rule.is_http()) refuse_intercepted_localhost(rule.origin);
    add_rule_ports(rule, seatbelt.connect_ports);
  }
  for (const policy::Secret& secret : policy.secrets) {
    if (std::ranges::count(secret.hosts, policy::NetworkRule::Kind::Localhost,
                           &policy::NetworkRule::kind) > 0) {
      refuse_intercepted_localhost(secret.origin);
    }
  }
}

void plan_local_ports(const policy::Policy& policy, Plan& plan) {
  std::vector<std::string> opened;
  for (const policy::Setting<std::uint16_t>& port : policy.local_ports) {
    const std::optional<policy::Origin>& closed = policy.network.closed;
    const bool is_overruled = closed && closed->rank > port.origin.rank;
    plan.explanation.rows.push_back(
        {"network", "local " + policy::port_in_words(port.value), "", port.origin,
         is_overruled ? "overridden by " + closed->text()
                      : "Seatbelt: shared with the host, and not logged"});
    if (is_overruled) continue;
    if (policy.isolation.value == policy::Isolation::Strict) {
      throw policy::error_at(
          port.origin, "\"isolation: strict\" allows no network, and local_ports opens the host's",
          {{"fix", "use \"isolation: standard\", or remove local_ports"}});
    }
    plan.launch.seatbelt.listen_ports.insert(port.value);
    plan.launch.seatbelt.connect_ports.insert(port.value);
    opened.push_back(policy::port_in_words(port.value));
  }
  if (opened.empty()) return;
  plan.explanation.notices.push_back(
      {fmt::format("local_ports is weaker: the command can reach whatever "
                   "listens on this Mac at {}",
                   join(opened, ", ")),
       true});
}

}  // namespace

void plan_loopback(const policy::Policy& policy, Plan& plan) {
  plan_host_ports(policy, plan.launch.seatbelt);
  plan_local_ports(policy, plan);
  // The server binds the host's port itself, so there is nothing to relay.
  for (const auto& port : plan.network.publish) {
    if (port.value.host != port.value.inside) {
      throw policy::error_at(
          port.origin, "on macOS a server binds the host's port itself, so no port can be mapped",
          {{"fix", "start the server on the port that you want, and publish that"}});
    }
    plan.launch.seatbelt.listen_ports.insert(port.value.inside);
  }
  plan.network.publish.clear();
  plan.network.by_proxy = true;
  if (plan.launch.seatbelt.listen_ports.empty()) return;
  plan.explanation.known_gaps.emplace_back(
      "Seatbelt may let a server bind every address; the watchdog then kills it within a second");
}

}  // namespace corral::plan
