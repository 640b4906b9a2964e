#include "run/prepare/apply_floor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/limit_facts.h"
#include "host/rule_paths.h"
#include "network/dialer/floor_rules.h"
#include "plan/limits.h"
#include "policy/agent_profile.h"
#include "policy/floor.h"
#include "policy/keys_macos.h"
#include "policy/layer.h"

namespace corral::run {
namespace {

// It comes from an answer to corral's offer, and the user wrote no rule.
bool is_from_offer(const policy::Origin& origin) {
  return origin.source == "your answer";
}

// "**/NAME" is looked for in each granted folder, as it is in the project.
void add_floor_denials(policy::FilePolicy& fs, const policy::Floor& floor) {
  std::erase_if(fs.rules, [](const auto& rule) { return policy::is_of_floor(rule.origin); });
  std::vector<policy::FileRule> added = floor.denials;
  for (const policy::FileRule& grant : fs.rules) {
    if (!host::is_grant(grant) || is_from_offer(grant.origin)) continue;
    for (policy::FileRule denial : floor.denials_anywhere) {
      denial.path = resolve(grant.path).path;
      const auto has_it = [&](const policy::FileRule& other) {
        return other.access == denial.access && other.glob == denial.glob &&
               is_within(denial.path, other.path);
      };
      if (std::ranges::none_of(added, has_it)) added.push_back(std::move(denial));
    }
  }
  std::ranges::move(added, std::back_inserter(fs.rules));
}

std::string floor_figure(std::chrono::milliseconds time) {
  return plan::time_text(time);
}

std::string floor_figure(std::uint64_t bytes) {
  return plan::size_text(bytes);
}

std::string floor_figure(std::uint32_t count) {
  return std::to_string(count);
}

void add_floor_limits(policy::Resources& resources, const policy::Resources& limits) {
  // Where the default or the host is stricter than the floor, that stays.
  const host::LimitFacts host = host::find_limit_facts();
  policy::Resources usual = plan::plan_limits({}, host, false).resources;
  usual.max_fds = {
      static_cast<std::uint32_t>(std::min<std::uint64_t>(host.hard_max_fds, UINT32_MAX))};
  usual.cpus = {host.cpus};
  policy::for_each_limit([&](std::string_view key, auto member) {
    const auto& bound = limits.*member;
    auto& limit = resources.*member;
    if (!bound) return;
    if (!limit && (!(usual.*member) || bound->value <= (usual.*member)->value)) limit = bound;
    const bool is_least = key == "disk_reserve";
    if (!limit || (is_least ? limit->value >= bound->value : limit->value <= bound->value)) return;
    throw policy::floor_refusal(
        bound->origin,
        fmt::format("keeps {} to at {} {}, not {}", key, is_least ? "least" : "most",
                    floor_figure(bound->value), floor_figure(limit->value)),
        limit->origin);
  });
}

// A rule that the user wrote is had whole or refused. Of the lists that corral keeps for an agent,
// a preset or a repository, a run gets what the floor allows.
bool is_derived_rule(const policy::NetworkRule& rule, const policy::Policy& policy) {
  return rule.origin.layer == policy::Origin::Layer::Agent || !rule.preset.empty() ||
         is_from_offer(rule.origin) ||
         (policy.repository && rule.origin.text() == policy.repository->origin.text());
}

bool has_rule_for_host(const std::vector<policy::NetworkRule>& rules,
                       const policy::NetworkRule& host) {
  policy::Floor as_floor;
  as_floor.network = {rules};
  return !network::parts_within_floor(host, &as_floor).empty();
}

// Without it, what the user asked for cannot work at all.
bool is_last_resort(const policy::NetworkRule& lost, const policy::Policy& policy,
                    const std::vector<policy::NetworkRule>& kept) {
  if (!lost.repository.empty()) return true;
  if (!lost.preset.empty()) {
    return !is_from_offer(lost.origin) &&
           std::ranges::count(kept, lost.preset, &policy::NetworkRule::preset) == 0;
  }
  if (lost.origin.layer != policy::Origin::Layer::Agent || !policy.agent) return false;
  const auto is_reached = [&](const policy::NetworkRule& host) {
    const auto is_it = [&](const policy::NetworkRule& login) {
      return login.text() == host.text();
    };
    return std::ranges::none_of(policy.agent->profile->login_hosts, is_it) &&
           has_rule_for_host(kept, host);
  };
  return std::ranges::none_of(policy.agent->hosts, is_reached);
}

void cut_network_to_floor(policy::Policy& policy, const policy::Floor& floor) {
  std::vector<policy::NetworkRule> kept;
  std::vector<policy::NetworkRule> lost;
  std::vector<std::string> changed;
  for (const policy::NetworkRule& rule : policy.network.allow) {
    const bool is_whole = network::is_within_floor(rule, &floor);
    if (!is_whole && !is_derived_rule(rule, policy)) throw network::beyond_floor(rule, floor);
    std::vector<policy::NetworkRule> parts = network::parts_within_floor(rule, &floor);
    if (parts.empty()) lost.push_back(rule);
    const std::string text = (parts.empty() ? "" : "part of ") + rule.text();
    if (!is_whole && std::ranges::count(changed, text) == 0) changed.push_back(text);
    std::ranges::move(parts, std::back_inserter(kept));
  }
  for (const policy::NetworkRule& rule : lost) {
    if (is_last_resort(rule, policy, kept)) throw network::beyond_floor(rule, floor);
  }
  policy.network.allow = std::move(kept);
  if (changed.empty()) return;
  policy.remarks.push_back({fmt::format("{}: this machine does not allow {}",
                                        floor.network.value().origin.text(), join(changed, ", "))});
}

void bound_network(policy::Policy& policy, const policy::Floor& floor) {
  if (!floor.network) return;
  cut_network_to_floor(policy, floor);
  // On a Mac these are the host's own ports.
  for (const policy::Setting<std::uint16_t>& port : policy.local_ports) {
    policy::NetworkRule rule = policy::parse_network_rule("localhost:*", port.origin);
    if (port.value != policy::kEveryPort) rule.ports = {port.value};
    if (!network::is_within_floor(rule, &floor)) throw network::beyond_floor(rule, floor);
  }
  // Now, and not only when the agent first starts the server.
  for (const policy::Setting<std::string>& server : policy.mcp) {
    const std::size_t at = server.value.find('@');
    if (at == std::string::npos || server.value.substr(at).starts_with("@preset:")) continue;
    const policy::NetworkRule rule =
        policy::parse_network_rule(server.value.substr(at + 1), server.origin);
    if (!network::is_within_floor(rule, &floor)) throw network::beyond_floor(rule, floor);
  }
  if (!floor.network->value.empty()) return;
  if (policy.ask.value)
    throw policy::floor_refusal(floor.network->origin, "allows no network", policy.ask.origin);
  policy.network.closed = floor.network->origin;
}

}  // namespace

void apply_floor(policy::Policy& policy) {
  if (!policy.floor) return;
  const policy::Floor& floor = *policy.floor;
  policy.network.floor = policy.floor;
  policy::refuse_forbidden_features(policy, floor);
  // It is on by default, and a link that the browser opens may lead anywhere.
  for (const policy::Setting<std::string>& feature : floor.forbidden) {
    if (feature.value == "desktop") policy.desktop = {false, feature.origin};
  }
  bound_network(policy, floor);
  add_floor_limits(policy.resources, floor.limits);
  add_floor_denials(policy.fs, floor);
}

}  // namespace corral::run
