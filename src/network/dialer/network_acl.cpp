#include "network/dialer/network_acl.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "network/dialer/floor_rules.h"
#include "network/dialer/special_addresses.h"
#include "plan/network.h"

namespace corral::network {
namespace {

using RuleKind = policy::NetworkRule::Kind;

std::string cite(const policy::NetworkRule& rule) {
  return fmt::format("{} ({})", plan::describe(rule), rule.origin.text());
}

Verdict denied_by(const policy::NetworkRule& rule) {
  return {Verdict::Kind::Denied, cite(rule), "network_deny forbids it"};
}

bool reaches_private(const policy::NetworkRule& rule) {
  return rule.allow_private || rule.kind == RuleKind::Localhost ||
         (rule.kind == RuleKind::Addresses && names_private_addresses(rule.subnet));
}

// "localhost" stands for 127.0.0.1 too, which a range of loopback addresses names.
bool applies(const policy::NetworkRule& rule, const protocol::HostPort& target) {
  const bool by_range = target.host == "localhost" && rule.kind == RuleKind::Addresses &&
                        names_private_addresses(rule.subnet);
  return rule.matches(by_range ? "127.0.0.1" : target.host, target.port);
}

bool has_port(const policy::NetworkRule& rule, std::uint16_t port) {
  return rule.ports.empty() || std::ranges::find(rule.ports, port) != rule.ports.end();
}

bool denies_whole(const policy::NetworkRule& deny, const policy::NetworkRule& rule) {
  const auto port_is_denied = [&](std::uint16_t port) { return has_port(deny, port); };
  const bool ports =
      rule.ports.empty() ? deny.ports.empty() : std::ranges::all_of(rule.ports, port_is_denied);
  return ports && deny.matches_host(host_pattern(rule));
}

// Nothing if the floor would let a rule allow every request to the target. Otherwise nobody is
// asked about it, and no flag is proposed that would be refused.
std::optional<Verdict> verdict_of_floor(const policy::Floor* floor,
                                        const protocol::HostPort& target, bool is_private) {
  if (floor == nullptr || !floor->network) return std::nullopt;
  policy::NetworkRule rule{.name = target.host, .allow_private = is_private};
  if (target.port != 0) rule.ports = {target.port};
  if (const std::optional<Subnet> address = Subnet::parse(target.host)) {
    rule.kind = RuleKind::Addresses;
    rule.subnet = *address;
  } else if (target.host == "localhost") {
    rule.kind = RuleKind::Localhost;
  }
  Verdict verdict{Verdict::Kind::Denied, fmt::format("network ({})", floor->network->origin.text()),
                  fmt::format("{} does not allow it", policy::kFloorPath)};
  for (const policy::NetworkRule& wide : floor->network->value) {
    if (target.port == 0 && !wide.is_http() && wide.matches_host(target.host)) return std::nullopt;
    if (!is_private && !wide.preset.empty() && wide.matches_host(target.host) &&
        (target.port == 0 || has_port(wide, target.port))) {
      verdict = {Verdict::Kind::Denied, "", "no rule allows it", "--allow preset:" + wide.preset};
    }
  }
  return is_within_floor(rule, floor) ? std::nullopt : std::optional(verdict);
}

}  // namespace

std::vector<sandbox::Egress::LoopbackRoute> loopback_routes(const policy::NetworkRule& rule) {
  const Subnet four = Subnet::parse("127.0.0.1").value();
  const Subnet six = Subnet::parse("::1").value();
  std::vector<Subnet> subnets;
  if (rule.kind == RuleKind::Localhost) {
    subnets = {four, six};
  } else if (rule.kind == RuleKind::Addresses && names_private_addresses(rule.subnet)) {
    const bool holds_localhost = rule.subnet.contains(four.address);
    if (holds_localhost) subnets.push_back(six);
    if (holds_localhost || Subnet::parse("127.0.0.0/8")->contains(rule.subnet.address)) {
      subnets.push_back(rule.subnet);
    }
  }
  std::vector<sandbox::Egress::LoopbackRoute> routes;
  for (const Subnet& subnet : subnets) {
    if (rule.ports.empty()) routes.push_back({subnet});
    for (const std::uint16_t port : rule.ports) routes.push_back({subnet, port});
  }
  return routes;
}

std::string host_pattern(const policy::NetworkRule& rule) {
  switch (rule.kind) {
    case RuleKind::AnyPublic:
      return "*";
    case RuleKind::Subdomains:
      return "*." + rule.name;
    case RuleKind::Addresses:
      return rule.subnet.text();
    default:
      return rule.name;
  }
}

std::string allow_flag(const protocol::HostPort& target, bool is_private) {
  const bool needs_port = (target.port != 0 && !protocol::is_web_port(target.port)) ||
                          target.host == "localhost" || IpAddress::parse(target.host);
  return fmt::format("{} {}", is_private ? "--allow-private" : "--allow",
                     shell_quote(needs_port ? target.text() : target.host));
}

void NetworkAcl::check_addable(const policy::NetworkRule& rule) const {
  if (!is_within_floor(rule, policy_.floor.get())) throw beyond_floor(rule, *policy_.floor);
  if (policy_.closed) throw policy::error_at(*policy_.closed, "this run's network is closed");
  for (const policy::NetworkRule& deny : policy_.deny) {
    if (denies_whole(deny, rule)) {
      throw policy::error_at(deny.origin, fmt::format("network_deny forbids {}", rule.text()));
    }
  }
}

void NetworkAcl::add(const policy::NetworkRule& rule) {
  check_addable(rule);
  policy_.allow.push_back(rule);
}

Verdict NetworkAcl::allowed_by(const policy::NetworkRule& rule) const {
  std::string& citation = citations_[&rule - policy_.allow.data()];
  if (citation.empty()) citation = cite(rule);
  return {Verdict::Kind::Allowed, citation};
}

Verdict NetworkAcl::unknown(const protocol::HostPort& target) const {
  if (policy_.closed) {
    return {Verdict::Kind::Denied, fmt::format("no network ({})", policy_.closed->text()),
            "the network is closed"};
  }
  return verdict_of_floor(policy_.floor.get(), target, false)
      .value_or(
          Verdict{Verdict::Kind::Unknown, "", "no rule allows it", allow_flag(target, false)});
}

Verdict NetworkAcl::judge_lookup(const std::string& name) const {
  for (const policy::NetworkRule& rule : policy_.deny) {
    if (rule.ports.empty() && rule.matches_host(name)) return denied_by(rule);
  }
  for (const policy::NetworkRule& rule : policy_.allow) {
    if (!policy_.closed && rule.matches_host(name)) return allowed_by(rule);
  }
  return unknown({name});
}

Verdict NetworkAcl::judge(const protocol::HostPort& target) const {
  for (const policy::NetworkRule& rule : policy_.deny) {
    if (applies(rule, target)) return denied_by(rule);
  }
  for (const policy::NetworkRule& rule : policy_.allow) {
    if (!policy_.closed && applies(rule, target)) return allowed_by(rule);
  }
  Verdict verdict = unknown(target);
  // A yes to one of the web's ports covers both, and would lift the rule on the other.
  const auto is_narrower = [&](const policy::NetworkRule& rule) {
    return rule.is_http() &&
           (applies(rule, {target.host, 80}) || applies(rule, {target.host, 443}));
  };
  if (protocol::is_web_port(target.port) && !policy_.closed &&
      std::ranges::any_of(policy_.allow, is_narrower)) {
    verdict.kind = Verdict::Kind::Denied;
    verdict.fix = "--allow " + shell_quote(target.text());
  }
  return verdict;
}

bool NetworkAcl::names(const std::string& name) const {
  return std::ranges::any_of(policy_.allow, [&](const policy::NetworkRule& rule) {
    return rule.kind != RuleKind::AnyPublic && rule.matches_host(name);
  });
}

Verdict NetworkAcl::judge_address(const protocol::HostPort& target, const IpAddress& address,
                                  std::string_view special) const {
  for (const policy::NetworkRule& rule : policy_.deny) {
    const bool by_address = rule.kind == RuleKind::Addresses || rule.kind == RuleKind::Localhost;
    if (by_address && (rule.matches(address.text(), target.port) ||
                       rule.matches(without_nat64(address).text(), target.port))) {
      return denied_by(rule);
    }
  }
  for (const policy::NetworkRule& rule : policy_.allow) {
    const bool may_reach =
        rule.private_ranges_only ? special == kPrivateUse : reaches_private(rule);
    if ((special.empty() || may_reach) && applies(rule, target)) {
      return allowed_by(rule);
    }
  }
  const std::string text = address.text();
  const bool by_name = text != target.host;
  const Verdict refusal = verdict_of_floor(policy_.floor.get(), target, by_name)
                              .value_or(Verdict{.fix = allow_flag(target, by_name)});
  return {Verdict::Kind::Denied, refusal.rule,
          by_name ? fmt::format("it resolves to {}, {}", text, special)
                  : fmt::format("it is {}", special),
          refusal.fix};
}

bool NetworkAcl::names_loopback(const protocol::HostPort& target) const {
  return std::ranges::any_of(policy_.allow, [&](const policy::NetworkRule& rule) {
    const bool named = rule.kind == RuleKind::Localhost ||
                       (rule.kind == RuleKind::Addresses && names_private_addresses(rule.subnet));
    return named && applies(rule, target);
  });
}

std::vector<protocol::wire::RequestRule> NetworkAcl::request_rules(const protocol::HostPort& target,
                                                                   bool is_private) const {
  std::vector<protocol::wire::RequestRule> rules;
  for (const policy::NetworkRule& rule : policy_.allow) {
    if ((is_private && !reaches_private(rule)) || !applies(rule, target)) continue;
    if (!rule.is_http()) return {};
    rules.push_back({rule.methods, rule.paths, allowed_by(rule).rule, !rule.repository.empty()});
  }
  return rules;
}

std::vector<std::string> NetworkAcl::denied_hosts(std::uint16_t port) const {
  std::vector<std::string> hosts;
  for (const policy::NetworkRule& rule : policy_.deny) {
    const bool by_name = rule.kind == RuleKind::Name || rule.kind == RuleKind::Subdomains;
    if (by_name && has_port(rule, port)) hosts.push_back(host_pattern(rule));
  }
  return hosts;
}

}  // namespace corral::network
