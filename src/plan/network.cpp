#include "plan/network.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace corral::plan {
namespace {

std::string allow_mechanism(const policy::NetworkRule& rule) {
  if (rule.is_http()) return "gateway: TLS intercepted, each request checked";
  switch (rule.kind) {
    case policy::NetworkRule::Kind::Localhost:
      return "gateway: relayed to the host's loopback";
    case policy::NetworkRule::Kind::Addresses:
      return "gateway: relayed";
    default:
      return fmt::format("gateway: {}TLS server name or HTTP Host checked",
                         rule.allow_private ? "" : "public addresses only, ");
  }
}

NetworkRow secret_row(const policy::Secret& secret) {
  std::vector<std::string> hosts;
  for (const policy::NetworkRule& host : secret.hosts) {
    if (hosts.empty() || hosts.back() != host.text()) hosts.push_back(host.text());
  }
  return {fmt::format("secret {} for {}{}", secret.name, join(hosts, ", "),
                      secret.optional ? ", if it is set" : ""),
          secret.origin,
          fmt::format("gateway: TLS intercepted, {} swapped in credential headers",
                      policy::placeholder_for(secret.name))};
}

// The first setting that makes the gateway intercept TLS.
const policy::Origin* why_tls_is_opened(const NetworkSpec& plan) {
  for (const policy::NetworkRule& rule : plan.rules.allow) {
    if (rule.is_http()) return &rule.origin;
  }
  return plan.secrets.empty() ? nullptr : &plan.secrets.front().origin;
}

}  // namespace

const policy::NetworkRule* overriding_rule(const policy::NetworkRule& rule,
                                           const policy::NetworkPolicy& rules) {
  if (!rule.is_http() || !rule.repository.empty()) return nullptr;
  const std::string host = rule.kind == policy::NetworkRule::Kind::Addresses
                               ? rule.subnet.address.text()
                           : rule.kind == policy::NetworkRule::Kind::Subdomains ? "*." + rule.name
                                                                                : rule.name;
  const auto overrides = [&](const policy::NetworkRule& other) {
    const auto covers = [&](std::uint16_t port) { return other.matches(host, port); };
    return !other.is_http() && (other.allow_private || !rule.allow_private) &&
           (rule.ports.empty() ? covers(0) : std::ranges::all_of(rule.ports, covers));
  };
  const auto found = std::ranges::find_if(rules.allow, overrides);
  return found == rules.allow.end() ? nullptr : &*found;
}

std::string describe(const policy::NetworkRule& rule) {
  std::string text = rule.text();
  if (!rule.methods.empty()) text.append(" ").append(join(rule.methods, ","));
  if (!rule.paths.empty()) text.append(" ").append(join(rule.paths, " "));
  if (!rule.repository.empty()) text.append(" for ").append(rule.repository);
  if (rule.allow_private) text += " private";
  return text;
}

std::vector<NetworkRow> describe(const NetworkSpec& plan) {
  std::vector<NetworkRow> rows;
  rows.push_back(
      {"no route out", plan.rules.closed.value_or(policy::Origin{}), "network namespace"});
  for (const policy::NetworkRule& rule : plan.rules.allow) {
    const policy::NetworkRule* wider = overriding_rule(rule, plan.rules);
    rows.push_back({"allow " + describe(rule), rule.origin,
                    wider == nullptr
                        ? allow_mechanism(rule)
                        : fmt::format("no effect: {} allows every request", wider->text())});
  }
  for (const policy::NetworkRule& rule : plan.rules.deny) {
    rows.push_back({"deny " + describe(rule), rule.origin, "supervisor: never dialled"});
  }
  if (plan.ask.value) {
    rows.push_back({"ask about other hosts", plan.ask.origin, "supervisor: the connection waits"});
  }
  for (const policy::Setting<policy::PortMapping>& port : plan.publish) {
    rows.push_back({"publish " + port.value.text(), port.origin,
                    "gateway: relayed from the host's 127.0.0.1 and ::1"});
  }
  for (const policy::Secret& secret : plan.secrets) rows.push_back(secret_row(secret));
  if (const policy::Origin* origin = why_tls_is_opened(plan)) {
    const std::vector<std::string> names(policy::kCaBundleVariables.begin(),
                                         policy::kCaBundleVariables.end());
    rows.push_back(
        {"trust this run's CA where TLS is intercepted", *origin,
         fmt::format("Java's trust store, and {} in {}", kCaBundlePath, join(names, ", "))});
  }
  return rows;
}

}  // namespace corral::plan
